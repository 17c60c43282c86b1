name: Tests

on:
  pull_request:
  push:
    branches-ignore: [main, gh-pages] # Publish runs this for main
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Keep VGG-16 between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: vgg16
      - name: Install PyTorch without CUDA
        run: |
          python -m venv .venv
          .venv/bin/pip install --index-url https://download.pytorch.org/whl/cpu --no-deps \
            "$(grep '^torch==' requirements.txt)"
      - run: make test
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: _build/html
          include-hidden-files: true # .nojekyll
          retention-days: 3
