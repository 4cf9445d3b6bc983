"""Any table as text, whatever its format: delimited, a workbook or Parquet."""
