"""The findings as data frames."""

import pandas as pd

from masterymap.schemas.evidence import Evidence, QMatrixSuggestion, SkippedCheck


def build_suggestion_table(evidence: Evidence) -> pd.DataFrame:
    """The rows of `evidence/qmatrix_suggestions.csv`."""
    suggestions = [] if isinstance(evidence.qmatrix, SkippedCheck) else evidence.qmatrix.suggestions
    return pd.DataFrame(map(dict, suggestions), columns=list(QMatrixSuggestion.model_fields))
