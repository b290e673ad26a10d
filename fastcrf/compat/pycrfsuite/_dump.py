"""A model's contents as `Tagger.info` and `Tagger.dump` show them."""

from collections.abc import Iterator

from ..._core.strings import decode_text
from ..._model.formats.crfsuite import STATE, TRANSITION, CRFsuiteFile


class ParsedDump:
    """A dump holds a model's header, labels, attributes and weights.

    Ids and the header's values are strings, and weights have six decimals, as in CRFsuite's dump.
    """

    def __init__(self, file: CRFsuiteFile) -> None:
        def weights(kind: int, sources: list[str]) -> dict[tuple[str, str], float]:
            listed = file.features[file.features["kind"] == kind].tolist()
            return {(sources[source], file.labels[label]): round(weight, 6) for _, source, label, weight in listed}

        names = list(map(decode_text, file.attributes.tolist()))
        self.header = {
            name: f"0x{value:X}" if name.startswith("off_") else value.decode() if type(value) is bytes else str(value)
            for name, value in file.header._asdict().items()
        }
        self.labels = {label: str(number) for number, label in enumerate(file.labels)}
        self.attributes = {name: str(number) for number, name in enumerate(names)}
        self.transitions = weights(TRANSITION, file.labels)
        self.state_features = weights(STATE, names)

    def _lines(self) -> Iterator[str]:
        def features(kind: int, weights: dict[tuple[str, str], float]) -> Iterator[str]:
            return (f"({kind}) {source} --> {label}: {weight:f}" for (source, label), weight in weights.items())

        for title, rows in {
            "FILEHEADER": (f"{name}: {value}" for name, value in self.header.items()),
            "LABELS": (f"{number:>5}: {label}" for label, number in self.labels.items()),
            "ATTRIBUTES": (f"{number:>5}: {name}" for name, number in self.attributes.items()),
            "TRANSITIONS": features(TRANSITION, self.transitions),
            "STATE_FEATURES": features(STATE, self.state_features),
        }.items():
            yield f"{title} = {{\n"
            yield from (f"  {row}\n" for row in rows)
            yield "}\n\n"
