// toolgate's plugin. opencode 1 and its forks call `server`, and opencode 2 calls `setup`.

import { server } from "./version1.js";
import { setup } from "./version2.js";

export default { id: "toolgate", server, setup };
