"""One module a page. (Streamlit gives a folder called `pages` a meaning of its own.)"""
