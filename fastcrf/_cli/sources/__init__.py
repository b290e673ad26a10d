"""DATA, as `train`, `tag` and `eval` read it. `open_source` tells its kind once, and gives a `Source` of that kind."""

from .opening import open_source
from .source import Source

__all__ = ["Source", "open_source"]
