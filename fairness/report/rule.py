"""An audit's rule as plain text, for the export."""

from fairness.results.rule import RuleDescription


def rule_text(rule: RuleDescription, model_uri: str | None) -> str:
    """Return the rule with its tables, and how to redo a decision."""
    command = f"evenhand predict {model_uri or 'MODEL'} DATA --out FILE --rule-inputs"
    parts = {
        "The rule": rule.sentences,
        f"Cut-offs. {rule.heading}": [f"{row.who}: {row.words}" for row in rule.cut_offs],
        "To redo a decision": [
            f"Whoever holds the model gets a row's inputs with: {command}",
            "Numbers here are rounded. Under `rule`, result.json has them in full.",
            *(f"{number}. {step}" for number, step in enumerate(rule.instructions, 1)),
        ],
        "Calibration table: score, p": [
            f"{score:.10g}, {chance:.10g}" for score, chance in (rule.formula.calibration if rule.formula else ())
        ],
    }
    return "\n".join("\n".join([title, "=" * len(title), *lines, ""]) for title, lines in parts.items() if lines)
