# Tests main, then replaces the branch gh-pages of `book_repository` with the site that was tested.
name: Publish

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: publish

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  publish:
    needs: tests
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: site
          path: site
      - name: Push the site, and nothing of the history
        env:
          GH_TOKEN: ${{ secrets.SITE_TOKEN || github.token }} # the secret is for another repository
        run: |
          repository=$(yq '.sphinx.config.book_repository // ""' _config.yml)
          if [ -z "$repository" ]; then
            echo "::notice::Nothing was published. Set book_repository in _config.yml."
            exit 0
          fi
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"
          gh auth setup-git
          pipx run ghp-import==2.1.0 --no-history --push \
            --remote "https://github.com/$repository.git" site
