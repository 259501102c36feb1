"""The ways in which an agent's report and the data come apart."""

from support.programs import free_port
from support.shop import Tasks, batch, counting, task_settings
from support.stack import unique
from support.waiting import eventually


def owners_mail(tasks):
    (mail,) = eventually(lambda: tasks.stack.mail.to(f"{tasks.owner}@example.com"))
    return mail


def test_work_that_was_done_verifies(tasks, shop):
    ids = shop.orders(3)
    task_id = tasks.start(**counting(ids))
    assert tasks.report(task_id, shop.archive(ids))["summary"] is None
    task = tasks.settled(task_id)
    states = [each["state"] for each in task["history"]]
    assert states == ["draft", "queued", "running", "pending_verify", "verified"]
    assert (task["summary"]["outcome"], task["summary"]["succeeded"]) == ("SUCCESS", 3)
    (result,) = task["results"]
    assert (result["result"], result["expected"], result["observed"]) == ("PASS", 3, 3)
    assert (tasks.anomalies(task_id), tasks.alerts()) == ({}, [])


def test_a_swallowed_exception_is_partial_and_the_owner_learns_what_is_missing(tasks, shop):
    ids = shop.orders(86)
    task_id = tasks.start(**batch(ids))
    shop.archive(ids[:61])
    tasks.report(task_id, 86)
    task = tasks.settled(task_id)
    summary = task["summary"]
    assert (task["state"], task["cause"]) == ("failed", "check_failed")
    assert (summary["outcome"], summary["succeeded"], summary["missing"]) == ("PARTIAL", 61, 25)
    assert summary["missing_items"] == ids[61:]
    text = owners_mail(tasks).text
    assert "61 of 86 found in the data; 25 missing. The tool reported 86 affected." in text
    assert f"Missing: {ids[61]}, {ids[62]}" in text
    assert tasks.anomalies(task_id).keys() == {"failed", "check_failed"}
    eventually(lambda: tasks.get(task_id)["alert"]["status"] == "SENT")

    again = tasks.api.post("/v1/tasks", json=tasks.body(**batch(ids)))
    assert (again.status_code, again.json()["code"]) == (409, "key_in_use")
    assert "61 of these keys" in again.json()["detail"]
    assert tasks.get(tasks.create(**batch(ids[61:])))["expected_count"] == 25


def test_work_in_the_wrong_database_fails_and_the_evidence_says_where_it_looked(tasks, site):
    ids = site.shop.orders(2)
    site.staging.sql(*(f"INSERT INTO orders VALUES ({id}, false, '')" for id in ids))
    request = counting(ids)
    request["assertions"].append({"check": "count_on_staging", "params": {"ids": ids}})
    task_id = tasks.start(**request)
    tasks.report(task_id, site.staging.archive(ids))
    task = tasks.settled(task_id)
    assert (task["state"], task["summary"]["outcome"]) == ("failed", "FAILED")
    real, staging = task["results"]
    assert (real["result"], real["observed"], staging["result"]) == ("FAIL", 0, "PASS")
    assert site.shop.url.endswith(real["database"])
    assert site.staging.url.endswith(staging["database"])
    assert f"shop ({real['host']}, {real['database']})" in owners_mail(tasks).text


def test_a_silent_skip_is_named(tasks, shop):
    ids = shop.orders(5)
    task_id = tasks.start(**batch(ids))
    tasks.report(task_id, shop.archive(ids[:2] + ids[3:]), skipped=0)
    summary = tasks.settled(task_id)["summary"]
    assert (summary["outcome"], summary["missing_items"]) == ("PARTIAL", [ids[2]])
    assert tasks.anomalies(task_id)["count_mismatch"]["detail"] == (
        "affected_rows is 4, and expected_count 5"
    )


def test_an_admitted_skip_is_partial_even_though_the_data_is_right(tasks, shop):
    ids = shop.orders(3)
    task_id = tasks.start(**batch(ids))
    shop.archive(ids)
    tasks.report(task_id, 2, skipped=[ids[0]])
    task = tasks.settled(task_id)
    assert (task["state"], task["summary"]["outcome"]) == ("verified", "PARTIAL")
    assert task["report"]["tool_return"] == {"affected_rows": 2, "skipped": [ids[0]]}
    assert task["report"]["skipped"] == 1


def test_an_update_of_zero_rows_fails(tasks, shop):
    task_id = tasks.start(**counting([900_001]))
    tasks.report(task_id, shop.archive([900_001]))
    task = tasks.settled(task_id)
    assert (task["state"], task["report"]["affected_rows"]) == ("failed", 0)
    assert (task["summary"]["outcome"], task["summary"]["succeeded"]) == ("FAILED", 0)
    assert tasks.anomalies(task_id).keys() == {"failed", "check_failed", "count_mismatch"}


def test_a_write_that_shows_late_verifies(launch, shop):
    tasks = Tasks(launch(tasks=task_settings(shop.url, verify_within="30m")))
    ids = shop.orders(2)
    task_id = tasks.start(**counting(ids))
    tasks.report(task_id, 2)
    eventually(lambda: tasks.get(task_id)["results"])
    assert tasks.get(task_id)["state"] == "pending_verify"
    assert not tasks.anomalies(task_id)["check_failed"]["handled"]
    shop.archive(ids)
    assert tasks.settled(task_id)["summary"]["outcome"] == "SUCCESS"
    rounds = tasks.api.ok("GET", f"/v1/tasks/{task_id}/evidence")["data"]
    assert (rounds[0]["result"], rounds[-1]["result"]) == ("FAIL", "PASS")
    assert tasks.anomalies(task_id)["check_failed"]["handlings"][0]["agent"] == "reach"
    assert tasks.alerts() == []


def test_a_retried_task_and_report_count_once(tasks, shop):
    ids = shop.orders(2)
    body = tasks.body(**batch(ids))
    task_id = tasks.start(**body)
    shop.archive(ids)
    tasks.report(task_id, 2)
    tasks.report(task_id, 2)
    task = tasks.settled(task_id)
    assert tasks.report(task_id, 2) == task
    assert (task["report"]["affected_rows"], task["summary"]["succeeded"]) == (2, 2)

    retry = tasks.api.post("/v1/tasks", json=body | batch(ids[::-1]) | {"trace_id": "another"})
    assert (retry.status_code, retry.json()) == (200, task)
    other = tasks.api.post("/v1/tasks", json=body | batch(ids[:1]))
    assert (other.status_code, other.json()["code"]) == (422, "key_reused")
    changed = tasks.api.post(f"/v1/tasks/{task_id}/report", json={"tool_return": 3})
    assert (changed.status_code, changed.json()["code"]) == (409, "already_reported")
    assert len(tasks.api.ok("GET", "/v1/tasks")["data"]) == 1


def test_a_data_source_that_is_down_never_verifies(launch, shop, tmp_path):
    gone = tmp_path / "gone.db"
    on_postgres = shop.url.startswith("postgres")
    url = f"postgresql://a:hunter2@127.0.0.1:{free_port()}/shop"
    tasks = Tasks(launch(tasks=task_settings(url if on_postgres else f"sqlite:///{gone}")))
    task_id = tasks.start(**counting([1]))
    tasks.report(task_id, 1)
    task = tasks.settled(task_id)
    (result,) = task["results"]
    assert (task["state"], task["cause"]) == ("failed", "check_not_run")
    assert (result["result"], result["expected"], result["observed"]) == ("NOT_RUN", 1, None)
    assert (task["summary"]["outcome"], task["summary"]["succeeded"]) == ("FAILED", None)
    assert "NOT_RUN: count could not run on shop" in owners_mail(tasks).text
    assert "hunter2" not in str(task)
    assert not gone.exists()
    (source,) = tasks.stack.ok("GET", "/v1/tasks/datasources")["data"]
    assert (source["usable"], source["error"]) == (False, result["error"])


def test_a_parameter_that_looks_like_sql_is_only_a_value(tasks, shop):
    (id, _) = shop.orders(2)
    note = "x' OR 1=1; DROP TABLE orders; -- %s"
    shop.sql(f"UPDATE orders SET note = '{note.replace(chr(39), chr(39) * 2)}' WHERE id = {id}")
    params = {"note": note, "notes": ["') OR 1=1 --", ":note"]}
    task_id = tasks.start(expected_count=1, assertions=[{"check": "noted", "params": params}])
    tasks.report(task_id, 1)
    assert tasks.settled(task_id)["results"][0]["observed"] == 1
    assert shop.sql("SELECT count(*) FROM orders")[0] >= 2
    refused = tasks.api.post("/v1/tasks", json=tasks.body(**counting(["1) OR (1=1"])))
    assert (refused.status_code, refused.json()["code"]) == (422, "invalid_params")


def test_a_silent_agent_fails_at_its_deadline(tasks):
    task_id = tasks.create(**counting([1]), deadline="200ms")
    task = tasks.settled(task_id)
    assert (task["state"], task["cause"], task["overdue"]) == ("failed", "deadline", True)
    assert "did not report by its deadline" in owners_mail(tasks).text
    assert tasks.anomalies(task_id).keys() == {"overdue"}
    assert tasks.api.post(f"/v1/tasks/{task_id}/start").status_code == 409
    assert len(tasks.api.ok("GET", "/v1/tasks?overdue=true")["data"]) == 1
    assert tasks.api.ok("GET", "/v1/tasks?overdue=false")["data"] == []


def test_a_log_row_must_be_newer_than_the_start(tasks, shop):
    fresh, stale = unique(), unique()
    shop.sql(f"INSERT INTO job_log VALUES ('{stale}', '2020-01-01 00:00:00')")
    fresh_id, stale_id = (
        tasks.start(
            expected_count=7,
            counts_from="tool_return",
            assertions=[{"check": "logged", "params": {"job": job}}],
        )
        for job in (fresh, stale)
    )
    shop.sql(f"INSERT INTO job_log (job) VALUES ('{fresh}')")
    tasks.report(fresh_id, 7)
    tasks.report(stale_id, 7)
    good, bad = (tasks.settled(each)["summary"] for each in (fresh_id, stale_id))
    assert (good["outcome"], good["counts_from"], good["succeeded"]) == (
        "SUCCESS",
        "tool_return",
        7,
    )
    assert (bad["outcome"], bad["succeeded"]) == ("FAILED", None)
