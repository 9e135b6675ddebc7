// Pages are rendered by the server, and ask for what these modules do with data attributes.

import "./dom.js";
import "./times.js";
import "./parts.js";
import "./live.js";
import "./controls.js";
import "./filters.js";
import "./suggestions.js";
import "./forms.js";
import "./keyboard.js";
