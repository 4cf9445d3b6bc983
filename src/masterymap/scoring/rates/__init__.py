"""Mastery rates of districts, schools, classes and groups, by partial pooling. See docs/rates.md."""

from masterymap.scoring.rates.table import build_rates_table

__all__ = ["build_rates_table"]
