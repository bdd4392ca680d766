"""scikit-learn's tests that our forest is expected to fail, each with its reason.

docs/scikit-learn.md lists the differences that they name.
"""

EXCEPTIONS = {
    "test_validate_y_class_weight": "private: calls _validate_y_class_weight",
    "test_class_weights_forest": "private: reads _sample_weight",
    "test_oob_not_computed_twice": "private: patches _set_oob_score_and_attributes",
    "test_max_samples_geq_one": "private: reads _n_samples_bootstrap",
    "test_fit_categorical_raw_labels_are_reencoded": "private: reads _categorical_encoder",
    "test_backend_respected": "difference: trees grow on threads under any joblib backend",
    "test_estimators_samples": "difference: scikit-learn grows another tree from the same seed",
    "test_categorical_from_dtype_propagated_to_trees": "private: reads _preprocessor",
    "test_warm_start_with_categorical_features_raises": "difference: warm_start takes categories",
}
