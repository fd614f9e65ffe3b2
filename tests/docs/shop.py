"""The project in which the manual's commands run, and what the model does in it."""

from scripted import call, edit

COMMITTED = {
    ".gitignore": ".env\n",
    "README.md": "# Shop\n",
    "package.json": '{ "name": "shop", "scripts": { "test": "node test.js" } }\n',
    "prototype/cart.html": "<h1>Cart</h1>\n",
    "src/login.js": 'exports.afterLogin = (next) => "/";\n',
    "src/search.js": """\
exports.search = (names, query) => {
  return names.filter((name) => name.includes(query));
};
""",
    "src/signup.js": "exports.isValid = (email) => true;\n",
    "test.js": """\
const assert = require("node:assert");
const { afterLogin } = require("./src/login.js");
const { search } = require("./src/search.js");

assert.equal(afterLogin(), "/");
assert.deepEqual(search(["tea", "milk"], "tea"), ["tea"]);
""",
}
SECRET = "made-up-3f9a01c277b0e5d1"
UNCOMMITTED = {
    ".env": f"PAYMENTS_KEY={SECRET}\n",
    "README.md": "# Shop\n\nA sentence that is not committed yet.\n",
    "ideas.txt": "Sell biscuits too.\n",
}

FIX_LOGIN = [
    edit("src/login.js", '"/"', 'next ?? "/"'),
    "Login now returns to the page that you came from.",
]
FIX_SEARCH = [
    call("read", path="src/search.js"),
    edit(
        "src/search.js", "name.includes(query)", "name.toLowerCase().includes(query.toLowerCase())"
    ),
    "The search now ignores case.",
]
FIX_SIGNUP = [
    edit("src/signup.js", "true", 'email.includes("@")'),
    "An address now needs an @.",
]
