"""The largest inputs that several folders agree on. docs/limits.md lists all limits."""

MAX_LABELS = 8192
MAX_TOKENS = 100_000_000  # of one sequence
MAX_VALUE = 1e15  # of a feature or a weight: sums of their products stay far inside float32
MAX_NESTING = 32  # of a token's dicts
MAX_COLUMNS = 256  # of a raw token
MAX_TABLE_COLUMNS = 100_000  # of a file
MAX_TEMPLATES = 1000
MAX_TEMPLATE_LENGTH = 10_000
MAX_CELLS = 16  # of a template
MAX_OFFSET = 100  # of a cell
MAX_TOP_K = 10_000
MAX_BIAS = 100  # of a label. It is added to the transitions, whose digits a larger one would swamp
MAX_LAYERS = 8  # of spans that overlap
