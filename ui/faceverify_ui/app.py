"""The frame around the pages: the secret, navigation, and errors in plain words."""

from functools import partial

import streamlit as st

from faceverify.system.network import is_secret
from faceverify_ui import markup
from faceverify_ui.site import Site, explain
from faceverify_ui.views import enrol, gallery, identify, model, people, verify

_PAGES = {"Enrol": enrol, "Verify": verify, "Identify": identify, "Gallery": gallery, "People": people, "Model": model}


def show_app(site: Site) -> None:
    st.set_page_config(page_title="faceverify")
    markup.add_styles()
    pages = [
        st.Page(partial(view.show, site), title=title, url_path=title.lower(), default=view is enrol)
        for title, view in _PAGES.items()
    ]
    page = st.navigation(pages, position="top")
    if site.secret is not None and not st.session_state.get("admitted"):
        _ask_for_secret(site.secret)
        return
    st.title(page.title, anchor=False)
    # Always there, so that a message coming and going does not shift and reset the controls below it.
    with st.container():
        if message := st.session_state.pop("message", None):
            markup.notice(message, "good")
    try:
        page.run()
    except Exception as error:
        markup.notice(explain(error), "bad")


def _ask_for_secret(secret: str) -> None:
    st.title("faceverify", anchor=False)
    with st.form("sign-in"):
        given = st.text_input("Secret", type="password", help="Whoever started this server chose it.")
        if st.form_submit_button("Sign in", type="primary"):
            if is_secret(given, secret):
                st.session_state["admitted"] = True
                st.rerun()
            markup.notice("That is not the secret.", "bad")
