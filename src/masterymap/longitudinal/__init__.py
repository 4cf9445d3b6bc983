"""Students over several assessments: matching, history and growth."""
