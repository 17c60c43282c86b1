title: Style, Attention and Translation
author: ""
only_build_toc_files: true
# ".*" keeps the modules in .venv from being run as notebooks.
exclude_patterns:
  [".*", _build, node_modules, course_lib, tests, book/_ext, book/_assets, labs/assignments]

execute:
  execute_notebooks: cache
  run_in_temp: true
  timeout: 600
  exclude_patterns: [labs/*.py] # they want a GPU; `make notebooks` runs them briefly

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]

html:
  baseurl: "" # only for a custom domain, or a host other than GitHub Pages
  extra_footer: Text under CC BY 4.0, code under the MIT licence.

sphinx:
  recursive_update: true
  local_extensions:
    booktools: book/_ext
  config:
    # The public GitHub repository, as OWNER/NAME, whose branch gh-pages holds the site.
    book_repository: ""

    nb_custom_formats:
      .py: [booktools.pages.read, {}]
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
    nb_merge_streams: true
    myst_heading_anchors: 3
    math_numfig: false # equations are numbered within their page
    add_module_names: false
    autodoc_member_order: bysource
    python_use_unqualified_type_names: true
    toc_object_entries: false
    bibtex_default_style: plain
    bibtex_reference_style: author_year_round
    suppress_warnings: [etoc.glob] # a part may have no pages; a test finds pages with no part
    html_static_path: [book/_assets]
    html_css_files: [typefaces.css, theme.css, figures.css, print.css]
    html_js_files: [slider.js]
    html_favicon: book/_assets/icon.svg
    html_show_copyright: false
    html_theme_options:
      navbar_persistent: [] # without this, the menu button is dead on phones
      use_fullscreen_button: false
      footer_content_items: [extra-footer.html]
