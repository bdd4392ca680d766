"""Why a forest answers as it does: importances from out-of-bag rows, and Shapley values."""
