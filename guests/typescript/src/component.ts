// Connects the app being built to the host's interfaces. Both engines import this module.

import * as host from "wasmpane:app/host@0.1.0";
import * as input from "wasmpane:app/input@0.1.0";
import * as request from "wasmpane:app/request@0.1.0";
import * as routing from "wasmpane:app/routing@0.1.0";
import * as storage from "wasmpane:app/storage@0.1.0";
import app from "wasmpane:main";
import helper from "wasmpane:view-helper";
import { ComponentExports } from "./exports.ts";

const imports = { host, input, request, routing, storage };

export const exports = new ComponentExports(app, imports, helper);
