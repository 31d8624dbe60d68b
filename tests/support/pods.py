"""Stands in for the kubelet and its runtime: makes runc's configuration from a pod's spec.

It follows containerd on cgroup v2, and fails on any setting that it would not carry over.
"""

import hashlib
import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.process import run
from support.workloads import build_cached

NODE = "node-7"
CPU_PERIOD = 100_000
# What a runtime inherits from systemd before version 249.
LOCKED_MEMORY = 64 * 1024

# Those after the first few are for the scheduler and the kubelet, or for security modules that the
# guest has no policy of.
POD_KEYS = {"containers", "volumes", "hostPID", "automountServiceAccountToken"}
POD_KEYS |= {"nodeSelector", "tolerations", "terminationGracePeriodSeconds"}
CONTAINER_KEYS = {"name", "command", "env", "securityContext", "resources", "volumeMounts"}
CONTAINER_KEYS |= {"image", "livenessProbe"}
SECURITY_KEYS = {"runAsUser", "readOnlyRootFilesystem", "capabilities", "seccompProfile"}
SECURITY_KEYS |= {"allowPrivilegeEscalation", "appArmorProfile", "seLinuxOptions"}

MASKED = "acpi asound kcore keys latency_stats timer_list timer_stats sched_debug scsi interrupts"
READ_ONLY = "bus fs irq sys sysrq-trigger"
DEFAULT_MOUNTS = [
    ("/proc", "proc", "nosuid noexec nodev"),
    ("/dev", "tmpfs", "nosuid mode=755 size=65536k"),
    ("/dev/pts", "devpts", "nosuid noexec newinstance ptmxmode=0666"),
    ("/sys", "sysfs", "nosuid noexec nodev ro"),
    ("/sys/fs/cgroup", "cgroup", "nosuid noexec nodev ro"),
]

Json = dict[str, Any]


def default_seccomp(capabilities: list[str]) -> Json:
    """CRI-O's and Podman's default filter, some of whose rules depend on the capabilities."""
    package = "golang-github-containers-common"

    def unpack(folder: Path) -> None:
        run(["apt-get", "download", package], cwd=folder)
        run(["dpkg-deb", "--extract", *folder.glob("*.deb"), folder])

    path = build_cached([], package, unpack) / "usr/share/containers/seccomp.json"
    profile = json.loads(path.read_text())
    rules = [
        rule
        for rule in profile["syscalls"]
        if set(rule["includes"].get("caps", [])) <= set(capabilities)
        and not set(rule["excludes"].get("caps", [])) & set(capabilities)
        and "amd64" in rule["includes"].get("arches", ["amd64"])
    ]
    return {key: profile[key] for key in ["defaultAction", "defaultErrnoRet"]} | {"syscalls": rules}


def limits(container: Json) -> Json:
    resources: Json = {"devices": [{"allow": False, "access": "rwm"}]}
    if wanted := container.get("resources", {}).get("limits"):
        memory = int(wanted["memory"][:-2]) * {"Mi": 2**20, "Gi": 2**30}[wanted["memory"][-2:]]
        resources["memory"] = {"limit": memory}
        resources["cpu"] = {"quota": int(wanted["cpu"]) * CPU_PERIOD, "period": CPU_PERIOD}
    return resources


@dataclass
class Pod:
    """One with a single container. `root` and `image_env` are of its unpacked image."""

    namespace: str
    name: str
    spec: Json
    root: str
    image_env: list[str]

    def __post_init__(self) -> None:
        (self.container,) = self.spec["containers"]
        self.security = self.container["securityContext"]
        assert self.spec.keys() <= POD_KEYS and self.container.keys() <= CONTAINER_KEYS
        assert self.security.keys() <= SECURITY_KEYS
        assert self.security["capabilities"]["drop"] == ["ALL"]
        assert self.security["seccompProfile"] == {"type": "RuntimeDefault"}
        self.container_id = hashlib.sha256(self.name.encode()).hexdigest()
        self.uid = uuid.UUID(self.container_id[:32][::-1])
        self.cgroup = f"/kubepods/burstable/pod{self.uid}/{self.container_id}"

    def source_of(self, volume_name: str) -> str:
        (volume,) = (each for each in self.spec["volumes"] if each["name"] == volume_name)
        own = f"/var/lib/kubelet/{self.name}/{volume_name}"
        return str(volume["hostPath"]["path"]) if "hostPath" in volume else own

    def folders(self) -> list[str]:
        """What the kubelet makes before the pod starts. A link would do for the container's log."""
        log = f"{self.name}_{self.namespace}_{self.container['name']}-{self.container_id}.log"
        return [
            f"/var/log/pods/{self.namespace}_{self.name}_{self.uid}",
            f"/var/log/containers/{log}",
            *(
                self.source_of(volume["name"])
                for volume in self.spec["volumes"]
                if volume.get("hostPath", {}).get("type") != "Directory"
            ),
        ]

    def mounts(self) -> list[Json]:
        mounts = {
            path: {"type": kind, "source": kind, "options": options.split()}
            for path, kind, options in DEFAULT_MOUNTS
        }
        for mount in self.container["volumeMounts"]:
            assert mount.keys() <= {"name", "mountPath", "readOnly"}
            options = ["rbind", "rprivate", "ro" if mount.get("readOnly") else "rw"]
            source = self.source_of(mount["name"])
            mounts[mount["mountPath"]] = {"type": "bind", "source": source, "options": options}
        return [{"destination": path} | mount for path, mount in mounts.items()]

    def environment(self) -> list[str]:
        fields = {"spec.nodeName": NODE}
        return [
            *self.image_env,
            "KUBERNETES_SERVICE_HOST=127.0.0.1",
            *(
                f"{each['name']}={fields[each['valueFrom']['fieldRef']['fieldPath']]}"
                for each in self.container.get("env", [])
            ),
        ]

    def config(self) -> Json:
        capabilities = [f"CAP_{name}" for name in self.security["capabilities"].get("add", [])]
        own = ["mount", "network", "ipc", "uts", "cgroup"]
        own += [] if self.spec.get("hostPID") else ["pid"]
        return {
            "ociVersion": "1.0.2",
            "root": {"path": self.root, "readonly": self.security["readOnlyRootFilesystem"]},
            "hostname": self.name,
            "mounts": self.mounts(),
            "process": {
                "args": self.container["command"],
                "env": self.environment(),
                "cwd": "/",
                "user": {"uid": self.security["runAsUser"], "gid": 0},
                "capabilities": dict.fromkeys(["bounding", "effective", "permitted"], capabilities),
                "noNewPrivileges": not self.security.get("allowPrivilegeEscalation", True),
                "rlimits": [
                    {"type": "RLIMIT_MEMLOCK", "soft": LOCKED_MEMORY, "hard": LOCKED_MEMORY}
                ],
            },
            "linux": {
                "namespaces": [{"type": kind} for kind in own],
                "cgroupsPath": self.cgroup,
                "resources": limits(self.container),
                "seccomp": default_seccomp(capabilities),
                "maskedPaths": [*(f"/proc/{name}" for name in MASKED.split()), "/sys/firmware"],
                "readonlyPaths": [f"/proc/{name}" for name in READ_ONLY.split()],
            },
        }

    def write_bundle(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(self.config()))
        (folder / "folders").write_text("\n".join(self.folders()))
