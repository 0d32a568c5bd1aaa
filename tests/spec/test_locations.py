from tiphys.spec import locations
from tiphys.spec.types.artifact import (
    Artifact,
    ArtifactRepository,
    GCSRepository,
    HTTPArtifact,
    S3Artifact,
)


def test_a_key_only_artifact_takes_the_rest_from_the_repository():
    repository = locations.repository_location(ArtifactRepository(gcs=GCSRepository(bucket="b")))
    artifact = locations.completed(Artifact(name="a", s3=S3Artifact(key="x/y")), repository)
    assert artifact.s3 is None
    assert (artifact.gcs.bucket, artifact.gcs.key) == ("b", "x/y")


def test_a_sub_path_of_a_url_keeps_its_query():
    artifact = Artifact(http=HTTPArtifact(url="http://files.test/a?token=1"))
    assert locations.below(artifact, "b c").http.url == "http://files.test/a/b%20c?token=1"
