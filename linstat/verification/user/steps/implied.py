"""What a line that looks like a definition must equal, given the density or likelihood before it."""

from linstat.design.language.expression import Node
from linstat.design.notation.trees import call, is_call, name, names_in, operation, subscripted
from linstat.design.notation.vocabulary import DENSITIES
from linstat.verification.user.problem import USUAL_DATA, Problem, as_tree, has_reduction, upper_limit

LOGARITHMS = ("l", "ll", "LL", "logL", "lnL", "loglik", "logLik")
DENSITY_NAMES = ("f", "p", "P")


def implied_likelihood(problem: Problem, word: str, body: Node, is_log: bool) -> Node | None:
    """What L or its logarithm must be, from an earlier likelihood or density that it does not name."""
    definitions, parameters = problem.definitions, set(problem.names)
    earlier = {each: tree for each, tree in definitions.bodies.items() if each != word}
    mentioned = {node.value for node in body.walk()}
    if word not in (*LOGARITHMS, "L") or not parameters or mentioned & {"L", *DENSITY_NAMES} & set(earlier):
        return None
    source = name("L") if "L" in earlier and is_product(earlier["L"]) else None
    for density in (
        each
        for each in DENSITY_NAMES
        if source is None and each in earlier and definitions.arguments.get(each)
    ):
        own, used = _bases(earlier[density]), _bases(definitions.written_out(body))
        if own & parameters and used - {"n", "pi", "e"} <= own and not problem.has_matrices:
            source = call(density, *definitions.arguments[density])
            is_of_sample = has_reduction(definitions.written_out(body)) or "n" in used - own
            source = call("prod", source) if is_of_sample else source
    return source if source is None or (word == "L" and not is_log) else call("log", source)


def densities(problem: Problem) -> list[Node]:
    """Those that are defined so far, each of one observation."""
    definitions = problem.definitions
    return [
        call(word, *definitions.arguments[word])
        for word in DENSITY_NAMES
        if word in definitions.bodies and definitions.arguments.get(word)
    ]


def implied_information(problem: Problem, body: Node) -> Node | None:
    """What I(θ) = body must be: the sample's if it has n or a sum in it, and otherwise one observation's."""
    definitions = problem.definitions
    sources = [name(word) for word in (*LOGARITHMS, "L") if word in definitions.bodies] + densities(problem)
    if not sources or len(problem.parameters) != 1 or problem.has_matrices:
        return None
    source, variable = sources[0], as_tree(problem.parameters[0])
    whole, claimed = definitions.written_out(source), definitions.written_out(body)
    names = _bases(claimed)
    if not any(is_call(node, "E") for node in body.walk()):
        is_closed_form = not any(is_call(node, "diff", "var") for node in body.walk())
        if not is_closed_form or names & set(USUAL_DATA) or not names <= _bases(whole) | {"n"}:
            return None  # it is defined here, or is the observed information
    is_density = source.value in DENSITY_NAMES
    logged = call("log", source) if is_density or (source.value == "L" and is_product(whole)) else source
    expected = operation("-", call("E", call("diff", logged, variable, variable)))
    is_of_sample = has_reduction(whole) or "n" in _bases(whole)
    has_trials = is_density and is_of_sample and not has_reduction(whole)  # its n is no sample's size
    if has_trials or ("n" in names or has_reduction(claimed)) == is_of_sample:
        return expected
    if upper_limit(whole) not in ("n", "", None) or _bases(whole) & {"N", "m"}:
        return None  # the sample's size has another name
    return operation("/" if is_of_sample else "*", expected, name("n"))


def is_product(tree: Node) -> bool:
    """Whether it has the look of a likelihood, and not of a logarithm or a loss."""
    if tree.is_operator("*", "/"):
        return not any(is_call(arg, "sum", "log") for arg in tree.args) and any(map(is_product, tree.args))
    return is_call(tree, "prod", "exp", *DENSITIES) or (
        tree.is_operator("^") and bool(names_in(tree.args[1]))
    )


def _bases(tree: Node) -> set[str]:
    return {subscripted(word.removesuffix("_bar"))[0] for word in names_in(tree)}
