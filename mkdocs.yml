site_name: fastcrf
site_description: Fast, exact conditional random fields for Python
strict: true
use_directory_urls: false # so the site also opens from a folder

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Home: index.md
  - Tutorial:
      - Install: install.md
      - Your first model: tutorial.md
  - How-to guides:
      - Find entities in text: text.md
      - Start without labels: distill.md
      - Redact documents: redact.md
      - Parse addresses or citations into fields: fields.md
      - Serve a model: serving.md
      - Use the command line: command-line.md
      - Read annotations: annotations.md
      - Read column files: column-files.md
      - Tag a data frame: tables.md
      - Use a model in spaCy: spacy.md
      - Use word vectors, and tune: vectors.md
      - Get probabilities and scores: prediction.md
      - Choose a tokenizer: tokenizers.md
      - Tag tokens: tokens.md
      - Write features: templates.md
      - Train on a large corpus: scaling.md
      - Move from another library: migrating.md
      - Add a CRF layer in PyTorch: torch.md
      - Fine-tune a transformer: transformers.md
      - Control training: training.md
      - Refine an image's mask: images.md
      - Label a graph: graphs.md
  - Explanation:
      - What a CRF is: crf.md
      - How training works: optimisers.md
      - How a model of texts is made: recipe.md
      - Speed: performance.md
      - Accuracy: accuracy.md
      - Architecture: architecture.md
  - Reference:
      - fastcrf: api.md
      - Metrics and plots: api-evaluation.md
      - Optimisers and score arrays: api-chain.md
      - Tables and Dask: api-scale.md
      - PyTorch: api-torch.md
      - Images and graphs: api-graph.md
      - Stand-ins: api-compat.md
      - Limits: limits.md
      - The model file: model-format.md

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            extensions: [tools/grouped_parameters.py]
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: false
            show_source: false
