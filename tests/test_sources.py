from masterymap.sources import compute_code_digest, find_imported_modules


def test_imports_are_followed_through_other_modules():
    modules = find_imported_modules("masterymap.inference.base")
    assert {"masterymap.models.base", "masterymap.models.design", "masterymap.inference.chain"} <= modules
    assert "masterymap.paths" not in modules


def test_digests_differ_between_modules():
    assert compute_code_digest("masterymap.errors") != compute_code_digest("masterymap.paths")
