import json
import socket

import numpy as np
import pytest


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [server.getsockname()[1] for server in sockets]
    for server in sockets:
        server.close()
    return ports


@pytest.mark.slow
def test_replicas_and_workers_give_the_gradients_of_one_process(run_python, tmp_path):
    cluster = {"worker": [f"127.0.0.1:{port}" for port in free_ports(2)]}
    runs = {"single": {}, "mirrored": {}}
    for index in (0, 1):
        config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        runs[f"workers{index}"] = {"TF_CONFIG": json.dumps(config), "no_proxy": "127.0.0.1"}
    processes = [
        run_python.start(
            "-m", "tests.integration.worker", name.rstrip("01"), f"{name}.npz", **environment
        )
        for name, environment in runs.items()
    ]
    try:
        for process in processes:
            errors = process.communicate(timeout=300)[1]
            assert process.returncode == 0, errors[-4000:]
    finally:
        for process in processes:
            process.kill()

    expected = np.load(tmp_path / "single.npz")
    for name in ("mirrored", "workers0", "workers1"):
        actual = np.load(tmp_path / f"{name}.npz")
        for key in expected:
            assert np.abs(expected[key]).max() > 0
            np.testing.assert_allclose(actual[key], expected[key], 1e-5, 1e-5, err_msg=name)
