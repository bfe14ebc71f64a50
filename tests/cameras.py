"""What a webcam would see of a sample portrait: the person, or their picture on a phone or on paper.

Also a stand-in for MiniFASNet's files.
"""

from pathlib import Path

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageDraw, ImageFilter, ImageOps

LIVENESS_MODEL = Path(__file__).parent / "fixtures" / "liveness-model"

_SIZE, _HEAD = (640, 480), (184, 224)


def _room():
    light = np.linspace(1.05, 0.85, _SIZE[0])[None, :, None] * np.linspace(1, 0.9, _SIZE[1])[:, None, None]
    return Image.fromarray(np.uint8(light * (190, 186, 176)))


def before_camera(portrait, at=320, frame=None):
    """A coloured head on drawn shoulders, `at` that many pixels from the left."""
    frame = frame or _room()
    draw = ImageDraw.Draw(frame)
    draw.ellipse((at - 190, 345, at + 190, 640), fill=(52, 62, 88))
    draw.ellipse((at - 48, 250, at + 48, 380), fill=(150, 108, 88))
    grey = ImageOps.autocontrast(Image.open(portrait).convert("L")).resize(_HEAD, Image.Resampling.BICUBIC)
    head = ImageOps.colorize(grey, (14, 10, 10), (240, 205, 185), (160, 108, 86))
    outline = Image.new("L", _HEAD)
    ImageDraw.Draw(outline).ellipse((12, 2, _HEAD[0] - 12, _HEAD[1] - 2), fill=255)
    frame.paste(head, (at - _HEAD[0] // 2, 110), outline.filter(ImageFilter.GaussianBlur(2)))
    return frame


def _held_up(portrait, border, colour, at, frame):
    picture = before_camera(portrait).crop((210, 70, 430, 400))
    held = ImageOps.expand(picture.point(lambda level: 25 + 1.05 * level), border, colour).convert("RGBA")
    held = held.rotate(4, Image.Resampling.BICUBIC, expand=True)
    frame = frame or _room().point(lambda level: 0.7 * level)
    frame.paste(held, (at - held.width // 2, 240 - held.height // 2), held)
    return frame


def on_a_phone(portrait, at=320, frame=None):
    return _held_up(portrait, (14, 36), (12, 12, 14), at, frame)


def on_paper(portrait):
    return _held_up(portrait, 20, (240, 240, 235), 320, None)


def write_film(path, pictures):
    """For Chromium's fake camera, at five pictures a second."""
    header = f"YUV4MPEG2 W{pictures[0].width} H{pictures[0].height} F5:1 Ip A1:1 C420jpeg\n".encode()
    frames = (b"FRAME\n" + cv2.cvtColor(np.asarray(one), cv2.COLOR_RGB2YUV_I420).tobytes() for one in pictures)
    path.write_bytes(header + b"".join(frames))
    return path


def write_minifasnet(path, wide=False, softmax=False):
    """Its form, with other weights: the live class's logit is the first channel's mean, less 100, over 10."""
    weights = np.zeros((3, 3), np.float32)
    weights[0, 1] = 0.1
    nodes = [
        helper.make_node("GlobalAveragePool", ["input"], ["means"]),
        helper.make_node("Flatten", ["means"], ["row"]),
        helper.make_node("Gemm", ["row", "weights", "bias"], ["logits"]),
        helper.make_node("Softmax" if softmax else "Identity", ["logits"], ["output"]),
        *[helper.make_node("Sigmoid", ["row"], ["gate"])] * wide,
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in (("input", [1, 3, 80, 80]), ("output", [1, 3]))
    ]
    constants = [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(np.float32([0, -10, 0]), "bias")]
    graph = helper.make_graph(nodes, "minifasnet", *ends, constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path
