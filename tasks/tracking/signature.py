"""The MLflow signature of a logged model."""

from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from fairness.model.served import Interface


def signature_of(interface: Interface) -> ModelSignature:
    """Inputs have names but any type: MLflow's own types refuse categories, ints for doubles and missing ints."""
    inputs = []
    for column in interface.columns:
        names = dict.fromkeys(filter(None, (column.name, column.written_name)))
        inputs += [ColSpec(AnyType(), name, required=len(names) == 1) for name in names]
    kinds = {bool: "boolean", int: "long", float: "double", str: "string"}
    output = "double" if interface.labels is None else kinds[type(interface.labels[0])]
    params = ParamSchema([ParamSpec("scores", "boolean", default=False)])
    return ModelSignature(Schema(list(inputs)), Schema([ColSpec(output, "prediction")]), params)
