"""The frame around the pages: the secret, navigation, and errors in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from faceverify.system.network import is_secret
from faceverify_ui import actions, history, markup, state
from faceverify_ui.site import Site
from faceverify_ui.views import enrol, gallery, identify, model, people, verify
from faceverify_ui.wording import explain

_PAGES = {"Enrol": enrol, "Verify": verify, "Identify": identify, "Gallery": gallery, "People": people, "Model": model}
_LOGO = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32" rx="8" fill="#147d6e"/>'
    '<path d="M7 12V7h5M20 7h5v5M25 20v5h-5M12 25H7v-5M13 13.5v1M19 13.5v1M12.5 19q3.5 3 7 0" fill="none" '
    'stroke="#fff" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/></svg>'
)


def show_app(site: Site) -> None:
    pages = {
        title: st.Page(partial(view.show, site), title=title, url_path=title.lower(), default=view is enrol)
        for title, view in _PAGES.items()
    }
    page = st.navigation(list(pages.values()), position="hidden")
    st.set_page_config(page_title=f"{page.title} · faceverify", page_icon=_LOGO, layout="wide")
    markup.add_style_and_guard()
    if site.secret is not None and not st.session_state.get("admitted"):
        _ask_for_secret(site.secret)
        return
    state.arrive(page.title)
    st.session_state["pages"] = pages
    with st.container(key="masthead", horizontal=True, vertical_alignment="center"):
        _product_name()
        with st.container(key="menu", horizontal=True, gap="xxsmall", wrap=False):
            for listed in pages.values():
                with st.container(key="current" if listed is page else None, width="content"):
                    st.page_link(listed)
        with _errors_in_words():
            history.show(site)
        st.title(page.title, anchor=False)  # For screen readers. Others see which page it is in the menu.
    with st.container(), _errors_in_words():
        _first_step(site, page, pages)
        page.run()
    with _errors_in_words():
        actions.show_message(site)


@contextmanager
def _errors_in_words() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        markup.notice(explain(error), "bad")


def _product_name() -> None:
    st.markdown(f'<div class="fv-product">{_LOGO}faceverify</div>', unsafe_allow_html=True, width="content")


def _first_step(site: Site, page: StreamlitPage, pages: dict[str, StreamlitPage]) -> None:
    with st.container():  # Always there, so that the page's own controls keep their state when this goes.
        if page.title == "Enrol" and not (site.gallery.people(limit=1) or site.gallery.folders()):
            with st.container(key="welcome", horizontal=True, vertical_alignment="center", gap="xsmall"):
                st.markdown("**Your gallery is empty.** Enrol someone below, or", width="content")
                st.page_link(pages["Gallery"], label="Add a folder of photos", icon=":material/add_photo_alternate:")


def _ask_for_secret(secret: str) -> None:
    _product_name()
    with st.form("sign-in"):
        given = st.text_input("Secret", type="password", help="Whoever started this server chose it.")
        if st.form_submit_button("Sign in", type="primary"):
            if is_secret(given, secret):
                st.session_state["admitted"] = True
                st.rerun()
            markup.notice("That is not the secret.", "bad")
