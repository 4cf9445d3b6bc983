"""The qmatrix and clean stages, run in memory."""

from masterymap.config.load import load_project
from masterymap.io.cleaning import clean_exports
from masterymap.qmatrix.build import assign_skills


def clean_inputs(inputs):
    return clean_exports(inputs, list(assign_skills(inputs).qmatrix.index))


def get_scores(tables):
    """Return students × items of exact scores, NaN where not presented."""
    scores = tables.responses.set_index("student_id").astype(float)
    credit = tables.credit.set_index("student_id")
    scores[credit.columns] = credit
    return scores


def compute_shares(tables):
    """Return each student's points / points possible."""
    scores = get_scores(tables)
    return (scores.sum(axis=1) / (scores.notna() @ tables.items["max_score"].to_numpy())).to_dict()


def compute_config_shares(config):
    """Return `compute_shares` over every assessment of `config`."""
    assessments = load_project(config).assessments.values()
    return {
        key: share for one in assessments for key, share in compute_shares(clean_inputs(one.inputs)).items()
    }
