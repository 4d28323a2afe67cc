import { render } from "preact";
import "uplot/dist/uPlot.min.css";
import "./style.css";
import { App } from "./App";
import { reportSource } from "./data/report";
import { serverSource } from "./data/server";

const root = document.getElementById("app");

if (root) render(<App source={reportSource() ?? serverSource()} />, root);
