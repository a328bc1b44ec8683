"""What a team's fitted model says of itself. `running.facts` fills it in."""

from pydantic import BaseModel

Value = bool | int | float | str | None


class DeclaredColumn(BaseModel):
    """An input in the model's signature, with MLflow's name for its type."""

    name: str
    type: str
    required: bool


class KnownValues(BaseModel):
    """The categories of one input, in the model's order. Either they or their column may be unknown."""

    column: str | None
    values: list[Value] | None
    as_category: bool | None = None  # whether the column must have pandas' type `category`, or must not
    none_for_blank: bool = False  # its blanks were None, which an encoder tells from NaN


class ModelFacts(BaseModel):
    """What can be read from a model without calling it. Of a pyfunc, that is its signature alone."""

    is_native: bool
    methods: list[str]  # those that give scores
    classes: list[Value] | None
    names: list[str] | None  # of the columns that it was fitted on
    width: int | None
    signature: list[DeclaredColumn]
    known: list[KnownValues]
    cut_offs: list[float]
