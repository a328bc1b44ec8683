"""What a logged model declares to MLflow of its inputs and outputs."""

from typing import Any

import numpy as np
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import ColSpec, ParamSchema, ParamSpec, Schema

from fairness.data.features import Feature
from fairness.data.values import as_number
from fairness.model.served import Interface


def signature_of(interface: Interface) -> ModelSignature:
    """Return a signature with no inputs, since the model checks them itself.

    MLflow's own types refuse categories, ints for doubles and missing ints. With `AnyType`, 3.18 serves no CSV.
    """
    kinds = {"b": "boolean", "i": "long", "f": "double", "O": "string"}
    output = "double" if interface.answers is None else kinds[interface.answers.dtype.kind]
    params = ParamSchema([ParamSpec("scores", "boolean", default=False)])
    return ModelSignature(None, Schema([ColSpec(output, "prediction")]), params)


def inputs_of(interface: Interface) -> dict[str, Any]:
    """Return the model's `model_config`: the columns that it reads, and the numbers to refuse in columns of codes."""
    ambiguous = {
        name: numbers
        for feature in interface.features
        if (numbers := _ambiguous_numbers(feature))
        for name in filter(None, (feature.name, feature.written_name))
    }
    return {"columns": interface.names, "ambiguous_codes": ambiguous}


def _ambiguous_numbers(feature: Feature) -> list[float]:
    """The numbers that pandas makes of known codes, where the model would not take them for the same code."""
    known = enumerate(feature.categories or ()) if feature.format.kind == "text" else ()
    numbers = {position: number for position, code in known if (number := as_number(code)) is not None}
    if not numbers:
        return []
    read = np.array(list(numbers.values()))
    # One at a time, or the model warns that most values are unknown.
    taken_for = [feature.encode(pd.Series([number]))[0] for number in read]
    return sorted(set(read[np.not_equal(taken_for, list(numbers))].tolist()))
