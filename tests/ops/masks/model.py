"""The mask layers after a detector's last step, for the model of every layer."""

import keras

from tf_roi_ops import layers


def outputs(images, boxes):
    found = layers.MultiClassNMS(5, method="gaussian", max_per_class=3)(boxes, boxes)
    planes = keras.ops.transpose(images, [0, 3, 1, 2]) > 0
    crops = layers.CropMasks((3, 4))(planes, found.boxes, keras.ops.minimum(found.classes, 2))
    return {
        "final_scores": found.scores,
        "agnostic": layers.MultiClassNMS(3, class_agnostic=True)(boxes, boxes).classes,
        "crops": crops,
        "pasted": layers.PasteMasks(threshold=0.45)(crops, found.boxes, like=images),
    }
