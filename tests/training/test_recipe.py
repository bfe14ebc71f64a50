import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx

import faceverify_training
from faceverify.models.model import Model
from faceverify_training.faces.pack import Pack

RECIPE = Path(faceverify_training.__file__).parent / "recipes" / "shipped.sh"
OTHER_SETS = [
    *("FIW/F0001/MID1", "VGGFace2/train/n000002", "FIW/F0010/MID1", "VGGFace2/train/n000003", "lfw/Ada", "mfr2/Bob"),
    *("UTKFace", "WIDER_train/images/0--Parade", "RWMFD_part_1/0000", "fairface/train"),
]


def lay_out_like_the_makers_downloads(samples, root):
    """CelebA gets 22 people. The last four share the other sets, and each of them is in a reporting set."""
    celeba = [(person, picture) for person, pictures in enumerate(samples[:22]) for picture in pictures]
    (root / "img_align_celeba").mkdir()
    for number, (_, picture) in enumerate(celeba):
        picture.save(root / "img_align_celeba" / f"{number:06}.jpg", quality=95)
    (root / "identity_CelebA.txt").write_text("".join(f"{row:06}.jpg {one[0]}\n" for row, one in enumerate(celeba)))
    for position, folder in enumerate(OTHER_SETS):
        (root / folder).mkdir(parents=True)
        for number, picture in enumerate(samples[22 + position % 4][:3]):
            picture.save(root / folder / f"{number}.jpg", quality=95)
    labels = "file,age,gender,race\ntrain/0.jpg,0-2,Male,Indian\ntrain/1.jpg,more than 70,Female,Middle Eastern\n"
    (root / "fairface" / "fairface_label_train.csv").write_text(labels)


def test_the_shipped_recipe_runs_whole(samples, other_model, tmp_path):
    lay_out_like_the_makers_downloads(samples, tmp_path)
    shutil.copy(Model(other_model).card.onnx_path, tmp_path / "w600k_mbf.onnx")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", RECIPE, "--width", "0.1", "--size", "32", "--freeze", "block[1-4]"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "STEPS": "10", "BATCH": "16", "FAR": "0.05"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    model, celeba = Model(tmp_path / "model"), Pack([tmp_path / "packs" / "celeba"])
    assert sorted(link.name[:7] for link in (tmp_path / "people" / "fairface").iterdir()) == ["1_0_3_0", "70_1_4_"]
    stages = model.card.fields["training"]
    assert [(stage["stage"], stage["teacher"]["file"]) for stage in stages] == [
        ("classifier", "w600k_mbf.onnx"),
        ("siamese", "w600k_mbf.onnx"),
    ]
    assert len(stages[0]["data"]) == 7 and stages[0]["faces"] <= sum(~celeba.aside)
    assert model.name == "vgg16-face-wide" and model.load()([celeba[0]]).shape == (1, 256)
    single_pass = "Concat" not in {node.op_type for node in onnx.load(model.card.onnx_path).graph.node}
    assert single_pass
