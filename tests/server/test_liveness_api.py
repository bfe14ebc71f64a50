import base64

from cameras import before_camera, on_a_phone
from helpers import cli


def test_a_server_without_a_liveness_model_says_so(api, uploads, ada):
    reply = api.post("/verify", data={"liveness": "true"}, files=uploads(a=ada[0], b=ada[1]))
    assert (reply.status_code, reply.json()["code"]) == (400, "no_liveness_model")


def test_liveness_is_an_endpoint_and_a_field(liveness_model, api, uploads, ada, tmp_path):
    before_camera(ada[2]).save(live := tmp_path / "live.png")
    before_camera(ada[1]).save(later := tmp_path / "later.png")
    on_a_phone(ada[3]).save(phone := tmp_path / "phone.png")
    assert [api.post("/liveness", files=uploads(photo=phone)).json()] == cli("liveness", phone, "--json").rows
    assert api.post("/liveness", json={"photo": base64.b64encode(live.read_bytes()).decode()}).json()["live"] is True
    burst = api.post("/liveness", files=uploads(photo=[phone, live, later])).json()
    assert (burst["live"], burst["frames"]) == (True, 3)
    unreadable = api.post("/liveness", files=[*uploads(photo=live), ("photo", ("notes.txt", b"no picture"))])
    assert (unreadable.status_code, unreadable.json()["field"]) == (400, "photo")

    checked = {"liveness": "true", "person": "Ada"}
    enrolled = api.post("/enroll", data=checked | {"force": "true"}, files=uploads(photos=[live, phone])).json()
    assert [row["code"] for row in enrolled] == [None, "not_live"]
    verdicts = [
        api.post("/verify", data=checked, files=uploads(a=phone)),
        api.post("/verify", data={"person": "Ada"}, files=uploads(a=phone)),
        api.post("/verify", data={"liveness": "true"}, files=uploads(a=phone, b=live)),
        api.post("/verify", data={"liveness": "true"}, files=uploads(a=live, b=phone)),
    ]
    assert [verdict.json()["decision"] for verdict in verdicts] == ["undecided", "same", "undecided", "same"]
    (face,) = api.post("/identify", data={"liveness": "true"}, files=uploads(photo=phone)).json()["faces"]
    assert (face["person"], face["code"]) == (None, "not_live")
    assert api.post("/identify", data={"liveness": ""}, files=uploads(photo=phone)).status_code == 422


def test_a_burst_is_one_probe(liveness_model, api, uploads, ada, no_face, tmp_path):
    first, second, third = (tmp_path / f"{number}.png" for number in range(3))
    for path, portrait in zip((first, second, third), ada, strict=False):
        before_camera(portrait).save(path)
    assert api.post("/enroll", data={"person": "Ada"}, files=uploads(photos=first)).json()[0]["enrolled"]
    burst, checked = [second, no_face, third], {"liveness": "true", "person": "Ada"}
    assert api.post("/verify", data=checked, files=uploads(a=burst)).json()["decision"] == "same"
    assert api.post("/verify", files=uploads(a=burst, b=first)).json()["decision"] == "same"
    (face,) = api.post("/identify", data={"liveness": "true"}, files=uploads(photo=burst)).json()["faces"]
    assert face["person"] == "Ada"
    assert api.post("/verify", data=checked, files=uploads(a=[second] * 3)).json()["code"] == "replayed"
    assert api.post("/verify", data=checked, files=uploads(a=first)).json()["code"] == "replayed"
    (face,) = api.post("/identify", data={"liveness": "true"}, files=uploads(photo=first)).json()["faces"]
    assert (face["person"], face["code"]) == (None, "replayed")
