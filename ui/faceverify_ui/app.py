"""The frame around the pages: the secret, navigation, and errors in plain words."""

from functools import partial

import streamlit as st

from faceverify.system.network import is_secret
from faceverify_ui import actions, markup, state
from faceverify_ui.site import Site
from faceverify_ui.views import enrol, gallery, identify, model, people, verify
from faceverify_ui.wording import explain

_PAGES = {"Enrol": enrol, "Verify": verify, "Identify": identify, "Gallery": gallery, "People": people, "Model": model}


def show_app(site: Site) -> None:
    st.set_page_config(page_title="faceverify", layout="wide")
    markup.add_style_and_guard()
    pages = [
        st.Page(partial(view.show, site), title=title, url_path=title.lower(), default=view is enrol)
        for title, view in _PAGES.items()
    ]
    page = st.navigation(pages, position="top")
    if site.secret is not None and not st.session_state.get("admitted"):
        _ask_for_secret(site.secret)
        return
    state.arrive(page.title)
    st.title(page.title, anchor=False)
    with st.container():
        try:
            page.run()
            if _PAGES[page.title] in (enrol, gallery, people):
                actions.offer_last_step(site)
        except Exception as error:
            markup.notice(explain(error), "bad")
    actions.show_message(site)


def _ask_for_secret(secret: str) -> None:
    st.title("faceverify", anchor=False)
    with st.form("sign-in"):
        given = st.text_input("Secret", type="password", help="Whoever started this server chose it.")
        if st.form_submit_button("Sign in", type="primary"):
            if is_secret(given, secret):
                st.session_state["admitted"] = True
                st.rerun()
            markup.notice("That is not the secret.", "bad")
