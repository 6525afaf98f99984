"""The manifests in packaging/kubernetes agree with their topology, the image and the program."""
import re
import tomllib
import urllib.error
import urllib.request
from pathlib import PurePosixPath

import pytest
import yaml

from support import PATIENCE_S, ROOT

FOLDER = ROOT / "packaging" / "kubernetes"
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())
OBJECTS = {each["kind"]: each for each in (yaml.safe_load((FOLDER / name).read_text())
                                           for name in KUSTOMIZATION["resources"])}
SET = OBJECTS["StatefulSet"]["spec"]
POD = SET["template"]["spec"]
[CONTAINER] = POD["containers"]
COMMAND, PATH = CONTAINER["args"]
TEXT = (FOLDER / PurePosixPath(PATH).name).read_text()
TOPOLOGY = tomllib.loads(TEXT)
SECRETS = set(re.findall(r"\$\{file:([^}]+)}", TEXT))
STALLED_CHECKPOINT_S = 120


def volume_at(folder):
    [mount] = [each for each in CONTAINER["volumeMounts"] if each["mountPath"] == str(folder)]
    claims = [{"name": each["metadata"]["name"], "claim": each} for each in SET["volumeClaimTemplates"]]
    [volume] = [each for each in POD["volumes"] + claims if each["name"] == mount["name"]]
    return {**volume, **mount}


def no_broker(tocsin):
    return {"KAFKA_BROKERS": f"127.0.0.1:{tocsin.reserve_port()}"}


@pytest.fixture
def mounted(tocsin):
    """The topology's text, with the pod's volumes in the workspace."""
    for path in SECRETS:
        tocsin.write(f".{path}", "only-for-tests")
    return re.sub(r'(\$\{file:|dir = ")/', r"\1", TEXT)


def test_the_topology_is_valid_in_the_pods_environment(tocsin, mounted):
    assert COMMAND == "run"
    assert set(re.findall(r"\$\{(\w+)}", TEXT)) == {each["name"] for each in CONTAINER["env"]}
    checked = tocsin.run("check", tocsin.write("job.toml", mounted), env=no_broker(tocsin))
    assert "warning" not in checked.stderr + checked.stdout
    assert TOPOLOGY["cluster"]["standby"] < SET["replicas"] <= TOPOLOGY["cluster"]["partitions"]
    assert POD["terminationGracePeriodSeconds"] > int(TOPOLOGY["drain_timeout"].rstrip("s")) + STALLED_CHECKPOINT_S


def test_every_path_is_on_the_right_volume():
    [generated] = KUSTOMIZATION["configMapGenerator"]
    assert volume_at(PurePosixPath(PATH).parent)["configMap"]["name"] == generated["name"]
    assert generated["files"] == [PurePosixPath(PATH).name]
    cache, scratch = volume_at(TOPOLOGY["checkpoint"]["dir"]), volume_at("/tmp")
    assert "claim" in cache and not cache.get("readOnly") and not scratch.get("readOnly")
    [advice] = re.findall(r"create secret generic (.*)", (FOLDER / "kustomization.yaml").read_text())
    secret, *keys = advice.split(" --from-file=")
    assert {volume_at(PurePosixPath(path).parent)["secret"]["secretName"] for path in SECRETS} == {secret}
    assert {PurePosixPath(path).name for path in SECRETS} == set(keys)


def test_the_objects_find_each_other_and_the_image():
    labels, service = SET["template"]["metadata"]["labels"], OBJECTS["Service"]
    [spread] = POD["topologySpreadConstraints"]
    for selector in SET["selector"], OBJECTS["PodDisruptionBudget"]["spec"]["selector"], spread["labelSelector"]:
        assert selector["matchLabels"] == labels
    assert service["spec"]["selector"] == labels and service["metadata"]["name"] == SET["serviceName"]
    [port] = CONTAINER["ports"]
    assert TOPOLOGY["metrics"]["listen"] == f"0.0.0.0:{port['containerPort']}"
    probes = [CONTAINER[f"{kind}Probe"]["httpGet"]["port"] for kind in ("startup", "liveness", "readiness")]
    assert {*probes, *(each["targetPort"] for each in service["spec"]["ports"])} == {port["name"]}
    assert [image["name"] for image in KUSTOMIZATION["images"]] == [CONTAINER["image"]]
    dockerfile, user = (ROOT / "Dockerfile").read_text(), POD["securityContext"]
    assert f"\nUSER {user['runAsUser']}:{user['runAsGroup']}\n" in dockerfile
    assert '\nENTRYPOINT ["tocsin"]\n' in dockerfile


def test_a_member_with_no_broker_is_alive_and_not_ready(tocsin, mounted):
    """Otherwise an outage of Kafka would restart every pod, or a rolling update would go on past a broken one."""
    port = tocsin.reserve_port()
    local = mounted.replace(TOPOLOGY["metrics"]["listen"], f"127.0.0.1:{port}")
    local = local.replace("routing_key", f'url = "http://127.0.0.1:{tocsin.reserve_port()}"\nrouting_key')
    job = tocsin.start("run", tocsin.write("job.toml", local), env=no_broker(tocsin))
    tocsin.connect(job, port)

    def status(kind):
        url = f"http://127.0.0.1:{port}{CONTAINER[f'{kind}Probe']['httpGet']['path']}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE_S) as answer:
                return answer.status
        except urllib.error.HTTPError as refusal:
            return refusal.code
    job.wait_for(lambda: status("startup") == status("liveness") == 200)
    assert status("readiness") == 503
