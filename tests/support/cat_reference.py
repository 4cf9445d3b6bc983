"""Reference implementations of the adaptive kernels, written from the definitions."""

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.special import entr, rel_entr


def compute_outcomes(bank, passing, item):
    """Points × columns of `passing`: the chance of each score on an item."""
    steps = passing[bank.design.step_item == item]
    return np.array(
        [steps[:x].prod(axis=0) * (1 - steps[x] if x < len(steps) else 1) for x in range(len(steps) + 1)]
    )


def compute_posterior(bank, passing, prior, answers):
    weights = prior.copy()
    for item, points in answers:
        weights = weights * compute_outcomes(bank, passing, item)[points]
    return weights / weights.sum()


def estimate_ability(bank, answers):
    nodes, prior = bank.ability.build_nodes()
    weights = compute_posterior(bank, bank.ability.compute_probabilities(nodes), prior, answers)
    mean = weights @ nodes
    return mean, np.sqrt(weights @ (nodes - mean) ** 2)


def build_pattern_indicator(bank):
    return (bank.skill_model.components.pattern[:, None] == bank.design.patterns).astype(float)


def compute_pattern_weights(bank, answers):
    return compute_posterior(
        bank, bank.skill_model.components.probabilities, bank.skill_model.components.prior, answers
    ) @ build_pattern_indicator(bank)


def compute_information(bank, theta):
    """Each item's expected squared score, by differences, at `theta` rounded to a hundredth."""
    passing = bank.ability.compute_probabilities(round(theta, 2) + np.array([-1e-5, 0, 1e-5]))
    probabilities = [compute_outcomes(bank, passing, item) for item in range(len(bank))]
    return np.array([(((p[:, 2] - p[:, 0]) / 2e-5) ** 2 / p[:, 1]).sum() for p in probabilities])


def compute_selection_index(rule, bank, answers, item, fisher):
    """What `rule` maximises."""
    if rule in ("theta", "fixed"):
        return fisher[item] if rule == "theta" else -item
    shares = build_pattern_indicator(bank) * bank.skill_model.components.prior[:, None]
    p = compute_outcomes(bank, bank.skill_model.components.probabilities, item) @ (
        shares / shares.sum(axis=0)
    )
    w = compute_pattern_weights(bank, answers)
    divergence = rel_entr(p[:, :, None], p[:, None, :]).sum(axis=0)
    entropy_left = sum((row @ w) * entr(row * w / (row @ w)).sum() for row in p)
    return {
        "kl": divergence[w.argmax()].sum(),
        "pwkl": divergence[w.argmax()] @ w,
        "mpwkl": w @ divergence @ w,
        "gdi": ((p - (p @ w)[:, None]) ** 2 @ w).sum(),
        "shannon": entr(w).sum() - entropy_left,
        "dual": fisher[item] / entropy_left,
    }[rule]


def assemble_best_test(columns, rules, value, administered, available):
    """The items of the best test under the config's own `rules`, or None. Passages get a variable each."""
    passages = sorted(columns["passage"].dropna().unique()) if "passages" in rules else []
    items, rows = len(columns), []

    def require(entries, lower, upper, used=None):
        extra = np.zeros(len(passages)) if used is None else used
        rows.append(LinearConstraint(np.append(np.asarray(entries, float), extra), lower, upper))

    require(np.ones(items), rules["length"], rules["length"])
    for name, bounds in rules.get("bounds", {}).items():
        for label, pair in bounds.items():
            require(columns[name] == label, *pair)
    for name, pair in rules.get("sums", {}).items():
        require(columns[name], *pair)
    for group in rules.get("enemies", ()):
        require(columns.index.isin(group), 0, 1)
    for name, used in zip(passages, np.eye(len(passages)), strict=True):
        lower, upper = rules["passages"]["items"]
        require(columns["passage"] == name, 0, np.inf, -lower * used)
        require(columns["passage"] == name, -np.inf, 0, -upper * used)
    if passages:
        require(np.zeros(items), *rules["passages"]["count"], np.ones(len(passages)))
    lower = np.append(np.isin(np.arange(items), administered), np.zeros(len(passages)))
    upper = np.append(available, np.ones(len(passages)))
    cost = np.append(-value, np.zeros(len(passages)))
    found = milp(cost, constraints=rows, integrality=1, bounds=(lower, upper), options={"mip_rel_gap": 0})
    return np.flatnonzero(found.x[:items] > 0.5) if found.success else None


def satisfies_constraints(columns, rules, items):
    """Whether a finished test keeps every constraint but its length."""
    test = columns.iloc[items]
    counts = [
        ((test[name] == label).sum(), pair)
        for name, bounds in rules.get("bounds", {}).items()
        for label, pair in bounds.items()
    ]
    counts += [(test[name].sum(), pair) for name, pair in rules.get("sums", {}).items()]
    counts += [(test.index.isin(group).sum(), (0, 1)) for group in rules.get("enemies", ())]
    if "passages" in rules:
        sizes = test["passage"].value_counts()
        counts += [(len(sizes), rules["passages"]["count"])]
        counts += [(size, rules["passages"]["items"]) for size in sizes]
    return test.index.is_unique and all(lower <= count <= upper for count, (lower, upper) in counts)
