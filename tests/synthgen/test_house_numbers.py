import cv2
import numpy as np

from synthgen.house_numbers import HEIGHT, WIDTH, SceneGenerator


def test_a_scene_depends_on_its_seed_and_index_and_its_number_may_be_anywhere():
    scenes = SceneGenerator(3)
    rows = [scenes[index] for index in range(60)]
    assert rows[7] == SceneGenerator(3)[7] != SceneGenerator(4)[7]
    assert {len(row.text) for row in rows} == {1, 2, 3, 4} and all(row.text.isdecimal() for row in rows)
    boxes = np.array([row.metadata["lines"][0]["box"] for row in rows])
    assert (boxes[:, :2].min(0) < 5).all() and (boxes[:, :2].max(0) > (WIDTH / 2, HEIGHT / 2)).all()
    for row, (left, top, right, bottom) in zip(rows, boxes, strict=True):
        image = cv2.imdecode(np.frombuffer(row.image, np.uint8), cv2.IMREAD_GRAYSCALE)
        assert image.shape == (HEIGHT, WIDTH) and np.ptp(image[top:bottom, left:right]) > 30
