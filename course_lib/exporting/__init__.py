"""Trained models as ONNX files: `graphs` says what each one computes, and `writing` traces it."""
