"""Results for a data warehouse: CSV files, a workbook and Ed-Fi resources."""
