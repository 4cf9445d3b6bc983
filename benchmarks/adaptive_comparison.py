"""Choosing items for ability, for the skills, or for both by shadow tests (McGlohen & Chang 2008).

The bank is the 174 real items of `timss11_aut` with its six skills, repeated to 400.
"""

import pandas as pd
from harness import get_shared_directory

import masterymap
from masterymap.cat.bank import ItemBank
from masterymap.cat.cohort import build_ability_model
from masterymap.cat.study import run_simulation
from masterymap.config.cat import CatSettings

STRATEGIES = ("theta", "alpha-kl", "alpha-shannon", "shadow-kl", "shadow-shannon", "random")
MEASURES = {
    "theta_rmse": "Ability RMSE",
    "pattern_agreement": "Patterns right",
    "max_exposure": "Greatest exposure",
    "overlap": "Overlap",
}


def main():
    directory = get_shared_directory() / "data" / "timss11_aut"
    responses, qmatrix = (
        pd.read_csv(directory / name, index_col=0) for name in ("responses.csv", "qmatrix_k6.csv")
    )
    fit = masterymap.fit(responses[qmatrix.index], qmatrix, model="rrum")
    bank = ItemBank.from_calibration(fit.calibration).replicate_items(400)
    print("| Answers from | Length | Exposure target | Strategy |", " | ".join(MEASURES.values()), "|")
    print("|---" * (4 + len(MEASURES)) + "|")
    for source, model in (("IRT", build_ability_model(bank)), ("skills", bank.skill_model)):
        for length, exposure in ((40, None), (40, 0.25)):
            settings = CatSettings(
                mode="simulate", length=length, exposure=exposure, strategies=STRATEGIES, students=5000
            )
            summary = run_simulation(bank, model, settings).metrics
            for row in summary[summary["length"] == length].to_dict("records"):
                figures = (f"{row[name]:.3f} ± {2 * row[f'{name}_se']:.3f}" for name in MEASURES)
                print(
                    f"| {source} | {length} | {exposure or 'none'} | {row['strategy']} |",
                    " | ".join(figures),
                    "|",
                )


if __name__ == "__main__":
    main()
