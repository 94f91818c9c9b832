"""The layers above the models ask what a fit can do, and never what it is called."""

import ast
from pathlib import Path

import pytest

import linstat
from linstat.likelihood.catalogue import FAMILIES
from linstat.models.catalogue import MODELS

PACKAGE = Path(linstat.__file__).parent
UPPER_LAYERS = ("diagnostics", "verification", "reporting", "cli")
NAMES = {*MODELS, *FAMILIES}
CLASSES = {family.__name__ for family in FAMILIES.values()} | {"Multinomial", "Classifier"}


def names_a_model(node):
    """Whether an expression is `fit.model` or `family.name`."""
    return isinstance(node, ast.Attribute) and ast.unparse(node).endswith(("fit.model", "family.name"))


def is_a_model_class(node):
    return isinstance(node, ast.Name) and (
        node.id in CLASSES or (node.id.endswith("Fit") and node.id != "Fit")
    )


def asks_identity(node):
    match node:
        case ast.Call(func=ast.Name("isinstance" | "issubclass"), args=[_, classes]):
            return any(map(is_a_model_class, ast.walk(classes)))
        case ast.Call(func=ast.Name("getattr" | "hasattr"), args=[subject, ast.Constant(), *_]):
            return ast.unparse(subject).rstrip(")").endswith(("fit", "family", "model"))
        case ast.MatchClass(cls=kind):
            return is_a_model_class(kind)
        case ast.Compare():
            inner = list(ast.walk(node))
            named = any(isinstance(each, ast.Constant) and each.value in NAMES for each in inner)
            prose = ast.unparse(node.comparators[0]).endswith(("fit.title", "likelihood_kind"))
            return prose or any(map(names_a_model, inner)) or (named and "model" in ast.unparse(node.left))
        case ast.Subscript(slice=key) | ast.Call(func=ast.Attribute(attr="get"), args=[key, *_]):
            return ast.unparse(key).endswith("fit.model")
        case ast.Call(func=ast.Attribute(value=text, attr="split" | "startswith" | "endswith")):
            return ast.unparse(text).endswith("fit.title")
    return False


def offences(source):
    return [
        f"{node.lineno}: {ast.unparse(node)}" for node in ast.walk(ast.parse(source)) if asks_identity(node)
    ]


def test_no_upper_layer_tests_a_models_class_or_name():
    files = [file for layer in UPPER_LAYERS for file in sorted((PACKAGE / layer).rglob("*.py"))]
    found = [f"{file.relative_to(PACKAGE)}:{each}" for file in files for each in offences(file.read_text())]
    assert not found, "Ask models.abilities, the fit, its family or its catalogue entry:\n" + "\n".join(found)


@pytest.mark.parametrize(
    "source",
    [
        "isinstance(fit, LdaFit | LocalFit)",
        "isinstance(family, Poisson)",
        "study.fit.model == 'ridge'",
        "fit.family.name in ('poisson', 'gamma')",
        "WORDS[fit.model]",
        "{'ridge': 1}.get(fit.model, 0)",
        "getattr(fit, 'ratio_kind', None)",
        "hasattr(type(fit), 'se')",
        "'joint' in fit.likelihood_kind",
        "fit.title.split(' with ')",
    ],
)
def test_the_rule_sees_each_way_of_asking(source):
    assert offences(source)
