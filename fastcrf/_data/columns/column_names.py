"""What the names in a header say that their columns hold. A header in any other language is known by its cells."""

import re
from enum import Enum


class Role(Enum):
    WORD = "word"
    TEXT = "text"  # a word, or a whole text
    FEATURE = "feature"
    LABEL = "label"
    SENTENCE = "sentence"
    DOCUMENT = "document"
    NUMBER = "number"  # of the row, or the token's offset
    NOTE = "note"


_NAMES = {
    Role.WORD: "word token tok form wordform char character surface wort wörter mot palabra palavra parola woord ord "
    "sana słowo slovo kelime kata слово токен 词 词语 詞 字 単語 單詞 单词 단어 토큰 كلمة الكلمة शब्द",
    Role.TEXT: "text texte texto testo tekst content body текст 文本 テキスト",
    Role.FEATURE: "pos upos xpos postag lemma stem chunk feat feature morph dep deprel wortart 词性 品詞",
    Role.LABEL: "tag label ner ne nertag entity entities bio iob bilou biluo bioes gold class category target slot "
    "annotation etikett klasse étiquette etiquette etiqueta etichetta etiket etykieta rótulo značka метка тег "
    "标签 標籤 标注 ラベル タグ 태그 레이블 وسم",
    Role.SENTENCE: "sentence sent sid seq sequence utterance satz phrase frase oración oracion sentença zin mening "
    "lause zdanie věta cümle kalimat предложение 句子 句 文 문장 جملة",
    Role.DOCUMENT: "doc document dokument documento file filename article paragraph документ 文档",
    Role.NUMBER: "id idx index no nr num number row unnamed position start end begin offset # номер 序号 编号 番号",
    Role.NOTE: "note comment remark annotator reviewer confidence score notiz notizen anmerkung bemerkung kommentar "
    "commentaire remarque nota comentario opmerking примечание комментарий 备注 備考 メモ 비고",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}


def _role_of_word(word: str) -> Role | None:
    return _ROLES.get(word) or _ROLES.get(word.removesuffix("s"))


def role_of(name: str) -> Role | None:
    """Find the role of a name such as Word, ner_tags, sentenceId or "Sentence #"."""
    words = re.split(r"[-_ .:]+|(?=#)", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    roles = [_role_of_word(word) for word in words if word]
    if Role.NUMBER in roles:  # a sentence's number groups the rows, and a word's number only counts them
        return next((role for role in roles if role in (Role.SENTENCE, Role.DOCUMENT)), Role.NUMBER)
    if roles[-1:] == [Role.LABEL] and roles[0] is not Role.FEATURE:
        return Role.LABEL
    return roles[0] if roles else None
