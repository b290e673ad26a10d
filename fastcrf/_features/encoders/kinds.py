"""The kinds of encoder that a model file may name."""

from .encoder import Encoder


def encoder_class(kind: str) -> type[Encoder]:
    """Import the class of one kind, and no other."""
    if kind in ("templates", "templates with vectors"):
        from .templates import TemplateEncoder

        return TemplateEncoder
    if kind == "attributes":
        from .attributes import AttributeEncoder

        return AttributeEncoder
    if kind == "macros":
        from .macros import MacroEncoder

        return MacroEncoder
    if kind == "numeric":
        from .matrices import MatrixEncoder

        return MatrixEncoder
    raise ValueError("it holds a kind of model that this fastcrf does not know: upgrade fastcrf")
