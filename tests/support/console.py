"""A site with something on every page, and people who look at it."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from qualgate.models.access import User
from qualgate.services.labelling import label_queue, save_label
from qualgate.services.sessions import csrf_token, sign_in_as
from qualgate.services.users import save_user

HOSTILE = '배송은 <script>alert(1)</script> <img src=x onerror="alert(1)"> {{7*7}}'
TRACE = f"{1:032x}"
FOR_READERS = (
    "/",
    "/workflows/shop",
    "/workflows/shop/requests",
    f"/workflows/shop/requests/{TRACE}",
    "/workflows/shop/settings",
    "/rules/helpful",
    *("/runs", "/runs/1", "/runs/2", "/runs/3", "/skips", "/compare", "/compare?a=1&b=2"),
    *("/suites", "/suites/core", "/suites/core/runs", "/suites/core/golden", "/suites/core/metric?metric=exact"),
    "/suites/core/golden/versions?path=golden.csv",
    *(
        "/evaluators",
        "/evaluators/tone",
        "/evaluators/toxicity",
        "/scores",
        "/scores?workflow=shop",
        "/alerts",
        "/alerts/1",
    ),
    *("/settings/workflows", "/settings/judges", "/settings/judges/edit?name=main", "/settings/channels"),
    "/settings/groups",
    *("/calibration?subject=metrics/core/correct", "/calibration?subject=evaluators/helpfulness"),
)
FOR_WRITERS = (
    *("/workflows/shop/connect", "/workflows/shop/connect?suite=core", "/workflows/shop/new-rule"),
    *("/new/suite", "/suites/core/metric", "/suites/core/golden/item?path=golden.csv&position=0"),
    "/new/evaluator?template=helpfulness",
    *("/labels?subject=rules/helpful&after=s1-0", f"/promote?trace=shop/{TRACE}"),
)
FOR_ADMINS = (
    *("/setup", "/setup/shop/judge", "/setup/shop/golden", "/new/workflow", "/inbox"),
    *("/settings/people", "/settings/people/edit", "/settings/tokens", "/settings/audit", "/settings/pause"),
    *("/settings/channels/edit?name=ops", "/settings/providers/edit"),
)
PAGES = (*FOR_READERS, *FOR_WRITERS, *FOR_ADMINS, "/account", "/suites/core?edit=true", "/settings/providers")


def aside(work, *arguments, **options):
    """Playwright has an event loop in this thread, and the timeline needs its own."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *arguments, **options).result()


def furnish(line, items=20, traces=7, labels=True):
    """Run 1 passes, run 2 is degraded and opens alert 1, and in run 3 the judge fails."""
    project, services = line.project, line.services
    rows = (
        f"item {n} {'알려 주세요' if n % 2 else 'please'},It is {n}.,{'환불' if n % 3 else 'delivery'}\n"
        for n in range(items)
    )
    project.write("golden.csv", "question,answer,topic\n" + "".join(rows))
    project.metrics["correct"] = {"type": "judge", "evaluator": "correctness", "area": "general", "subgroup": "facts"}
    project.config["evaluators"] = {"tone": {"prompt": "Is this polite? {{output}}", "description": HOSTILE}}
    project.config["rules"] = {
        "helpful": {"workflow": "shop", "evaluator": "helpfulness"},
        "polite": {
            "workflow": "shop",
            "evaluator": "tone",
            "filters": [{"field": "name", "op": "none_of", "value": ["x"]}],
        },
    }
    line.policy["triggers"]["cron"] = "daily"
    answer, grade = services.handlers["app"], services.handlers["judge"]
    services.handlers["app"] = lambda call: (
        (said := answer(call)) | ({"answer": f"It is a mistake. {HOSTILE}"} if "mistake" in said["answer"] else {})
    )

    def work():
        line.run(0), line.run(8)
        services.handlers["judge"] = lambda call: grade(call) if call.number % 4 else {"choices": []}
        line.run(1, use_cache=False)
        services.handlers["judge"] = grade
        line.deploy("r2", status="failure")
        for number in range(1, traces + 1):
            line.wait(hours=5 if number < 7 else 0)
            line.trace(
                number,
                question=HOSTILE if number == 1 else f"Where is parcel {number}?",
                wrong=number % 3 == 1,
            )
        line.score()
        for word in ("good", "bad") * 3:
            for subject in ("metrics/core/correct", "rules/helpful") if labels else ():
                save_label(line.site, subject, label_queue(line.site, subject)["next"]["id"], word)

    aside(work)


def session_of(api, name, role="admin"):
    save_user(api.line.site, name, User(admin=True) if role == "admin" else User(groups={"default": role}))
    return sign_in_as(api.line.site, name, "test")


def signed_in(api, name="mina", role="admin"):
    key = session_of(api, name, role)
    return api.client({"cookie": f"qualgate_session={key}", "x-csrf-token": csrf_token(key)})


class Console:
    def __init__(self, browser):
        self.browser, self.complaints, self.refusals, self._contexts = browser, [], [], []

    def visit(self, url, session=None, also=(), **options):
        """A page in a browser of its own. The browser logs each refused request, and those are kept apart."""
        options = {"timezone_id": "Asia/Seoul", "locale": "en-GB", "viewport": {"width": 1280, "height": 860}} | options
        self._contexts.append(context := self.browser.new_context(base_url=url, **options))
        cookies = {"qualgate_zone": options["timezone_id"]} | ({"qualgate_session": session} if session else {})
        context.add_cookies([{"name": name, "value": value, "url": url} for name, value in cookies.items()])
        context.set_default_timeout(20_000)
        page, hosts = context.new_page(), {urlsplit(each).netloc for each in (url, *also)}
        page.on("request", lambda asked: urlsplit(asked.url).netloc in hosts or self.complaints.append(asked.url))
        page.on("pageerror", lambda error: self.complaints.append(f"{page.url}: {error}"))
        page.on("console", lambda said: self._note(page, said))
        return page

    def _note(self, page, said):
        if said.type in ("error", "warning"):
            refused = "responded with a status of 4" in said.text and "/static/" not in said.location["url"]
            (self.refusals if refused else self.complaints).append(f"{page.url}: {said.text}")

    def open(self, api, name="mina", role="admin", **options):
        return self.visit(api.url, session_of(api, name, role), **options)

    def close(self):
        for context in self._contexts:
            context.close()
