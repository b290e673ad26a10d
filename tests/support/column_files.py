"""Two sentences as people save them, CoNLL-U files, and a sheet."""

CLEAN = "Él PRP B-NP\nruns VBZ B-VP\n\n字 NN B-NP\n. . O\n"
X = [[("Él", "PRP"), ("runs", "VBZ")], [("字", "NN"), (".", ".")]]
Y = [["B-NP", "B-VP"], ["B-NP", "O"]]
TABBED = CLEAN.replace(" ", "\t")
CONLLU = """\
# newdoc id = first
# sent_id = 1
# text = Don't #go
1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tDo\tdo\tAUX\tVB\t_\t3\taux\t_\t_
2\tn't\tnot\tPART\tRB\t_\t3\tadvmod\t_\t_
2.1\tyou\tyou\tPRON\tPRP\t_\t_\t_\t3:nsubj\t_
3\t#go\tgo\tVERB\tVB\t_\t0\troot\t_\tSpaceAfter=No

# a comment of any kind
1\t10 000\t10 000\tNUM\tCD\t_\t0\troot\t_\t_

"""
NAMED_CONLLU = """\
1\tHi\thi\tINTJ\tUH\t_\t0\troot\t_\t_
2\tZib\tZib\tPROPN\tNNP\tCase=Nom|Number=Sing\t1\tvocative\t_\tname=B-PER
3\tMok\tMok\tPROPN\tNNP\tNumber=Sing\t2\tflat\t_\tSpaceAfter=No|name=I-PER
4\t!\t!\tPUNCT\t.\t_\t1\tpunct\t_\tGloss=a=b

"""
SHEET = """\
Sentence #,Word,POS,Tag
Sentence: 1,Zib,NNP,B-per
,flurns,VBZ,O
,",",",",O
Sentence: 2,Mok,NNP,B-geo
"""
SHEET_X = [[("Zib", "NNP"), ("flurns", "VBZ"), (",", ",")], [("Mok", "NNP")]]
SHEET_Y = [["B-per", "O", "O"], ["B-geo"]]
VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "joined files with marks": "\ufeff" + CLEAN.replace("\n\n", "\n\n\ufeff"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR CR LF, as the csv module writes on Windows": CLEAN.replace("\n", "\r\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "several blank lines": "\n\n" + CLEAN.replace("\n\n", "\n\n\n\n") + "\n\n",
    "white space in breaks": CLEAN.replace("\n\n", "\n \t \n"),
    "tabs": TABBED,
    "breaks of tabs, as a spreadsheet saves": TABBED.replace("\n\n", "\n\t\t\n"),
    "runs of spaces": CLEAN.replace(" ", "   "),
    "spaces at both ends": " " + CLEAN.replace("\n", " \n "),
    "tabs at the end": TABBED.replace("\n", "\t\n"),
    "document starts": "-DOCSTART- -X- O\n\n" + CLEAN.replace("\n\n", "\n-DOCSTART-\n"),
    "comments": "# sent_id = 1\n" + CLEAN.replace("\n\n", "\n\n# newpar\n# text = 字 .\n"),
}
