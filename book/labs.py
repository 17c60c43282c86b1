# %% [markdown]
# # Labs
