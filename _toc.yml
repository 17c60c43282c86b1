# A page joins its part by its name. A part with no pages is not shown.
format: jb-book
root: book/index
parts:
  - caption: I. Features
    chapters:
      - glob: book/0[1-5]-*
  - caption: II. Generators
    chapters:
      - glob: book/0[6-9]-*
      - glob: book/10-*
  - caption: III. Translation
    chapters:
      - glob: book/1[1-7]-*
  - caption: IV. Theory
    chapters:
      - glob: book/1[89]-*
  - caption: Afterword
    chapters:
      - glob: book/20-*
  - caption: Practice
    chapters:
      - glob: book/playground*
      - file: book/labs
        sections:
          - glob: labs/*
      - file: book/assignments
  - caption: Reference
    chapters:
      - file: book/notation
      - glob: book/models-*
      - glob: book/corrections*
      - file: book/api
      - file: book/bibliography
  - caption: Manual
    chapters:
      - glob: docs/install
      - glob: docs/commands
      - glob: docs/your-data
      - glob: docs/training
      - glob: docs/methods
      - glob: docs/many-domains
      - glob: docs/reconstruction
      - glob: docs/tables
      - glob: docs/style-transfer
      - glob: docs/generators
      - glob: docs/checkpoints
      - glob: docs/export
      - glob: docs/faces
      - glob: docs/mri
      - glob: docs/measures
      - glob: docs/theory
      - glob: docs/performance
      - glob: docs/limits
      - glob: docs/labs
      - glob: docs/instructors
      - glob: docs/grading
      - glob: docs/*
