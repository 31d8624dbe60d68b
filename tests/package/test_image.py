"""The container image, and the Kubernetes manifests that run it."""

import copy
import json
import re
import shutil
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from support import ROOT, compile_java
from support.packages import run_in_guest
from support.pods import NODE, Pod
from support.process import run

HERE = Path(__file__).parent
VERSION = re.search(r"  version: '(.*)'", (ROOT / "meson.build").read_text())[1]
OBJECTS = {
    (each["kind"], each["metadata"]["name"]): each
    for path in (ROOT / "packaging/kubernetes").glob("*.yaml")
    for each in yaml.safe_load_all(path.read_text())
}
ORDERS_PY = """
def price():
    while True:
        sum(number * number for number in range(100000))
price()
"""


def pod_spec(name):
    return copy.deepcopy(OBJECTS["DaemonSet", name]["spec"]["template"]["spec"])


@pytest.fixture(scope="module")
def unpacked(image, tmp_path_factory):
    """A runtime bundle, as umoci makes it of the archive."""
    work = tmp_path_factory.mktemp("image")
    run(["tar", "-x", "-f", image, "-C", work])
    run(["umoci", "unpack", "--image", f"{work}:{VERSION}", work / "bundle"])
    return work / "bundle"


@pytest.mark.parametrize("release", ["1.30", "1.37"])
def test_the_manifests_pass_kubernetes_schema(release):
    assert len(OBJECTS) == 4
    for each in OBJECTS.values():
        kubernetes_validate.validate(each, release, strict=True)
    misspelt = copy.deepcopy(OBJECTS["DaemonSet", "retroprof"])
    misspelt["spec"]["template"]["spec"]["hostPid"] = True
    with pytest.raises(kubernetes_validate.ValidationError, match="hostPid"):
        kubernetes_validate.validate(misspelt, release, strict=True)


def test_the_manifests_name_this_release():
    for name in ["retroprof", "retroprof-push"]:
        assert pod_spec(name)["containers"][0]["image"].endswith(f"/retroprof:{VERSION}")


def test_the_image_has_the_libraries_that_are_loaded_late_and_certificates(unpacked):
    root = unpacked / "rootfs"
    (linker,) = (path for path in root.glob("usr/lib/*/ld-linux*") if not path.is_symlink())
    inside = linker.parent.relative_to(root)
    for name in ["libcurl.so.4", "libdebuginfod.so.1", "libmicrohttpd.so.12"]:
        run(["chroot", root, f"/{inside / linker.name}", "--list", f"/{inside / name}"])
    assert (root / "etc/ssl/certs/ca-certificates.crt").read_text().count("BEGIN CERT") > 100


def test_another_file_than_the_package_is_refused():
    log = run([ROOT / "packaging/build-image", ROOT / "LICENSE"], 1).stderr
    assert "build-deb makes it" in log


def workload(name, command):
    """A pod without privileges, whose image is the guest's own /usr and /etc."""
    folders = {"usr": "/usr", "etc": "/etc", "app": "/opt/app"}
    spec = pod_spec("retroprof-push")
    spec["volumes"] = [{"name": key, "hostPath": {"path": path}} for key, path in folders.items()]
    spec["volumes"].append({"name": "tmp", "emptyDir": {}})
    (container,) = spec["containers"]
    container |= {"name": "web", "command": command}
    container["volumeMounts"] = [{"name": key, "mountPath": f"/{key}"} for key in [*folders, "tmp"]]
    container["securityContext"]["runAsUser"] = 1000
    return Pod("prod", name, spec, "/opt/bare", ["PATH=/usr/bin"])


def recorder_with(command, capabilities=None, without=()):
    """`without` names keys of the pod and volumes."""
    spec = {key: value for key, value in pod_spec("retroprof").items() if key not in without}
    (container,) = spec["containers"]
    container["command"] = command
    container["volumeMounts"] = [m for m in container["volumeMounts"] if m["name"] not in without]
    if capabilities is not None:
        container["securityContext"]["capabilities"]["add"] = capabilities
    return spec


@pytest.mark.parametrize("kernel", ["6.1", "5.10"])
def test_the_daemon_set_names_other_pods_stacks_in_a_guest(unpacked, tmp_path, kernel):
    share = tmp_path / "share"
    shutil.copytree(compile_java("java/InlinedSplit.java", "java/Work.java"), share / "app")
    (share / "app/orders.py").write_text(ORDERS_PY)
    run(["tar", "-c", "-f", share / "image.tar", "-C", unpacked / "rootfs", "."])
    environment = json.loads((unpacked / "config.json").read_text())["process"]["env"]
    granted = pod_spec("retroprof")["containers"][0]["securityContext"]["capabilities"]["add"]
    specs = {
        "recorder": pod_spec("retroprof"),
        "push": pod_spec("retroprof-push"),
        "no-capabilities": recorder_with(["retroprofd"], []),
        "no-resource": recorder_with(["retroprofd"], sorted(set(granted) - {"SYS_RESOURCE"})),
        "no-store": recorder_with(["retroprofd", "--events=cpu"], without=["store"]),
        "shut-in": recorder_with(
            ["retroprof", "check"],
            ["BPF", "PERFMON", "SYS_RESOURCE"],
            without=["hostPID", "cgroups", "pod-names"],
        ),
    }
    pods = {
        name: Pod("retroprof", name, spec, f"/opt/{name}", environment)
        for name, spec in specs.items()
    }
    java = ["java", "-cp", "/app", "InlinedSplit", "3600000"]
    pods["java"] = workload("shop-7d9f8b6c5-x2x4z", java)
    pods["warm-up"] = workload("warm-up", ["java", "-version"])
    pods["python"] = workload("orders-0", ["python3", "/app/orders.py"])
    for name, pod in pods.items():
        pod.write_bundle(share / "pods" / name)
    settings = OBJECTS["ConfigMap", "retroprof-push"]["data"]["push.conf"]
    (share / "push.conf").write_text(settings.replace("collector.example.net", "127.0.0.1"))
    probe = pods["recorder"].container["livenessProbe"]["exec"]["command"]
    (share / "probe").write_text("\n".join(probe))

    run_in_guest(HERE / "daemon_set.sh", share, "--kernel", kernel)

    for name, innermost in [("java", "InlinedSplit.both"), ("python", "price (orders.py)")]:
        pod = pods[name]
        lines = (share / f"{name}.jsonl").read_text().splitlines()
        samples = [each for each in map(json.loads, lines) if innermost in each["stack"]]
        assert len(samples) >= 50
        outermost = {"java": "InlinedSplit.main", "python": "<module> (orders.py)"}[name]
        assert all(outermost in each["stack"] for each in samples)
        keys = ["host", "pod_namespace", "pod", "container_name", "cgroup", "uid"]
        found = {tuple(each[key] for key in keys) for each in samples}
        assert found == {(NODE, "prod", pod.name, "web", pod.cgroup, 1000)}
