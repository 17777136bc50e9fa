"""Boosted trees in the JSON format of XGBoost, and rows as the matrix that such a file takes.

    import onnxmltools, shap, xgboost  # ppdt itself needs none of these.
    from onnxmltools.convert.common.data_types import FloatTensorType
    from ppdt_miner import load_model

    model = load_model("model.json")
    booster = xgboost.Booster(model_file="xgboost.json")
    matrix = model.encode(frame)

    booster.inplace_predict(matrix)
    shap.TreeExplainer(booster).shap_values(matrix)
    inputs = [("rows", FloatTensorType([None, len(model.encoded_names)]))]
    onnxmltools.convert_xgboost(booster, initial_types=inputs)

XGBoost gives the probability of the second of two classes, a probability for each of more, or a
regression's number. It adds in float32, so a prediction near 0 is only as exact as the larger
numbers that it is the sum of.

The file has the layout of XGBoost 2.0. Its features are unnamed, as onnxmltools requires. Its
attributes `ppdt_encoded_names` and `ppdt_classes` list the names and the classes, as JSON.

Boosted trees that 745a494 trained are exported if they have two classes, with their samples' rows
as covers. With more classes, XGBoost could not turn their scores into the same probabilities. A
horizontal party's own copy cannot be exported either, since it has no covers.
"""
