"""Any model's scores or labels against the truth."""
