"""The one reader of tables: model files, tables of values, and logs."""
