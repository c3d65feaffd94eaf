import pytest

from reid_audit.guest.evaluators import Role, is_evaluator, role_of, roles_of

NAMES = {
    Role("distances"): "distmat dist_mat q_g_dist distanceMatrix",
    Role("similarities"): "similarity sim_matrix",
    Role("indices"): "indices sorted_indices predictions rank_index",
    Role("features", "query"): "qf query q_list query_feats qFeat probe_embeddings",
    Role("features", "gallery"): "gf r_list reference database_descriptors dbFeat",
    Role("id", "query"): "ql q_pids query_ids p_lbls target_query qids",
    Role("id", "gallery"): "gl g_pids gallery_labels test_id",
    Role("camera", "gallery"): "gc g_camids gallery_cams gallerycamids gallery_camera_labels",
    Role("clothes", "query"): "q_clothids query_clothes_ids",
    Role("image", "gallery"): "g_img_paths gallery_names",
    Role("image"): "img_path_list",
    Role("positives"): "gt ground_truth pIdx positives_per_query",
    Role("num_query"): "num_query numQ",
    None: "self cfg grid q_q_dist q_idx q_view_ids dist_metric max_rank query_loader good_index feat_norm",
}


@pytest.mark.parametrize("role", NAMES, ids=str)
def test_names_say_their_role(role):
    assert {name: role_of(name) for name in NAMES[role].split()} == dict.fromkeys(NAMES[role].split(), role)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("distmat q_pids g_pids q_camids g_camids max_rank", True),
        ("self similarity q_pids g_pids", True),
        ("qf ql qc gf gl gc", True),
        ("indices query_ids gallery_ids", True),
        ("features pids camids num_query", True),
        ("r_list q_list k_values gt print_results", True),
        ("dist_mat labels", False),
        ("q_g_dist q_q_dist g_g_dist k1 k2", False),
        ("query_features gallery_features metric", False),
        ("predictions gt", False),
        ("model query_ids gallery_ids", False),
    ],
)
def test_evaluators_are_told_from_their_look_alikes(parameters, expected):
    assert is_evaluator(roles_of(parameters.split()).values()) == expected
