"""A Jupyter server extension that saves each explorer as its still picture.

An explorer's output holds both a live widget and a still. JupyterLab prefers the widget even when
its kernel has gone, and then shows an error. So the widget is left out of the saved file.
"""

from jupyter_server.serverapp import ServerApp

WIDGET = "application/vnd.jupyter.widget-view+json"


def keep_stills(model: dict, **_where: object) -> None:
    """Drop the widget from each output that has a still with alt text. Other widgets are kept."""
    if model.get("type") != "notebook":
        return
    for cell in model["content"]["cells"]:
        for output in cell.get("outputs", []):
            if "alt" in output.get("metadata", {}).get("image/png", {}):
                output["data"].pop(WIDGET, None)


# Jupyter looks for these two names.
def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    server.contents_manager.register_pre_save_hook(keep_stills)
