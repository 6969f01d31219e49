//! Drives headless Chromium, which the variable `CHROMIUM` may name, through its DevTools pipe.
//!
//! Clicks and keys are the browser's own input events, so a click fails on what is covered or out of
//! view. Every step waits for the page to settle, and any error in the page fails the test.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, thread};
use tempfile::TempDir;

/// A small laptop's screen.
const SIZE: [u32; 2] = [1366, 768];

/// Only a browser that hangs takes this long to answer.
const PATIENCE: Duration = Duration::from_secs(120);

const FLAGS: [&str; 8] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
];

/// What the tests' expressions may call.
const HELPERS: &str = r#"
const all = (selector) => [...document.querySelectorAll(selector)];
const middle = (element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
};
const isSeen = (element) => {
    const hit = document.elementFromPoint(...middle(element));
    return element.contains(hit) || (element instanceof SVGTextElement && element.parentNode.contains(hit));
};
// WCAG's ratio of contrast, of which graphics need 3 and text 4.5.
const contrast = (...colours) => {
    const linear = (part) => (part <= 10 ? part / 3294 : ((part / 255 + 0.055) / 1.055) ** 2.4);
    const luminance = (colour) => colour.match(/\d+/g).reduce((sum, part, at) => sum + [0.2126, 0.7152, 0.0722][at] * linear(part), 0.05);
    const [a, b] = colours.map(luminance);
    return Math.max(a / b, b / a);
};
const seen = (selector) => all(selector).filter(isSeen);
addEventListener("securitypolicyviolation", (event) => reportError(event.blockedURI));
"#;

/// One tab of a browser of its own.
pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    last_id: u64,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        // Chromium reads commands from descriptor 3, and answers on 4.
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#]);
        command.arg(env::var_os("CHROMIUM").unwrap_or("chromium".into()));
        command.args(FLAGS);
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        // Chromium refuses to run as root with its sandbox.
        if profile.path().metadata().unwrap().uid() == 0 {
            command.arg("--no-sandbox");
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();

        let (sender, messages) = mpsc::channel();
        let answers = BufReader::new(child.stdout.take().unwrap()).split(0);
        thread::spawn(move || {
            let mut answers = answers.map_while(Result::ok);
            answers.try_for_each(|text| sender.send(serde_json::from_slice(&text).unwrap()))
        });
        let mut browser = Self {
            child,
            messages,
            session: None,
            last_id: 0,
            _profile: profile,
        };
        let mut tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        tab["flatten"] = true.into();
        browser.session = Some(browser.call("Target.attachToTarget", tab)["sessionId"].take());
        browser.call("Page.enable", json!({}));
        browser.call("Runtime.enable", json!({}));
        browser.resize(SIZE[0], SIZE[1]);
        browser.call(
            "Page.addScriptToEvaluateOnNewDocument",
            json!({ "source": HELPERS }),
        );
        browser
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut message = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        // A browser that has gone is reported below.
        _ = write!(self.child.stdin.as_ref().unwrap(), "{message}\0");
        loop {
            let answer = self.messages.recv_timeout(PATIENCE);
            let mut answer = answer.expect("this test needs chromium, and it must answer");
            assert!(answer["method"] != "Runtime.exceptionThrown", "{answer}");
            if answer["id"] == self.last_id {
                assert!(answer["error"].is_null(), "{method}: {answer}");
                return answer["result"].take();
            }
        }
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false }),
        );
    }

    /// Loads `page` afresh. `fragment` is empty or starts with `#`.
    #[track_caller]
    pub fn open(&mut self, page: &Path, fragment: &str) {
        for url in [
            "about:blank".into(),
            format!("file://{}{fragment}", page.display()),
        ] {
            self.call("Page.navigate", json!({ "url": url }));
            self.eval(
                "document.readyState === 'complete' || new Promise((done) => addEventListener('load', () => done()))",
            );
        }
        self.settle();
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let params =
            json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{answer}");
        answer["result"]["value"].take()
    }

    /// Waits for the page's own queue of work, then for a frame, which delivers any scrolling.
    #[track_caller]
    fn settle(&mut self) {
        self.eval("settled.then(() => new Promise(requestAnimationFrame))");
    }

    /// The text of each element that `selector` finds.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = format!("all({selector:?}).map((element) => element.textContent)");
        serde_json::from_value(self.eval(&texts)).unwrap()
    }

    /// The text of the only element that `selector` finds.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        let mut texts = self.texts(selector);
        assert_eq!(texts.len(), 1, "{selector}: {texts:?}");
        texts.remove(0)
    }

    /// Whether an element that `selector` finds is on the screen, with nothing over its middle.
    #[track_caller]
    pub fn sees(&mut self, selector: &str) -> bool {
        self.eval(&format!("seen({selector:?}).length > 0")) == true
    }

    /// The pixel in the middle of the first element that `selector` finds on the screen.
    #[track_caller]
    fn spot(&mut self, selector: &str) -> Value {
        assert!(self.sees(selector), "{selector} is not on the screen");
        self.eval(&format!("middle(seen({selector:?})[0]).map(Math.round)"))
    }

    /// `count` is the number of the click in a quick series, or 0 while no button is down.
    #[track_caller]
    fn mouse(&mut self, kind: &str, at: &Value, count: u32) {
        let button = if count == 0 { "none" } else { "left" };
        self.call(
            "Input.dispatchMouseEvent",
            json!({ "type": kind, "x": at[0], "y": at[1], "button": button, "clickCount": count }),
        );
    }

    /// Clicks the first element that `selector` finds on the screen.
    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.click_times(selector, 1);
    }

    /// Clicks that spot so many times, as in a double click.
    #[track_caller]
    pub fn click_times(&mut self, selector: &str, times: u32) {
        let at = self.spot(selector);
        for count in 1..=times {
            self.mouse("mousePressed", &at, count);
            self.mouse("mouseReleased", &at, count);
            self.settle();
        }
    }

    #[track_caller]
    pub fn hover(&mut self, selector: &str) {
        let at = self.spot(selector);
        self.mouse("mouseMoved", &at, 0);
        self.settle();
    }

    #[track_caller]
    pub fn drag(&mut self, from: &str, to: &str) {
        let (from, to) = (self.spot(from), self.spot(to));
        self.mouse("mousePressed", &from, 1);
        self.mouse("mouseMoved", &to, 1);
        self.mouse("mouseReleased", &to, 1);
        self.settle();
    }

    /// Presses each of the keys that `keys` names, between spaces.
    #[track_caller]
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            // The browser's own controls go by the code, and buttons by Enter's text.
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                "ArrowDown" => (40, ""),
                _ => (0, ""),
            };
            for kind in ["keyDown", "keyUp"] {
                self.call(
                    "Input.dispatchKeyEvent",
                    json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text }),
                );
            }
            self.settle();
        }
    }

    /// Types `text` into the box that has the focus.
    #[track_caller]
    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({ "text": text }));
        self.settle();
    }

    /// Presses Back or Forward. It fails if that leaves the page.
    #[track_caller]
    pub fn go(&mut self, steps: i32) {
        self.eval(&format!(
            "new Promise((done) => (addEventListener('popstate', () => done()), history.go({steps})))"
        ));
        self.settle();
    }

    /// Scrolls the panel that `selector` finds, as far as it goes.
    #[track_caller]
    pub fn scroll(&mut self, selector: &str, right: i32, down: i32) {
        self.eval(&format!("all({selector:?})[0].scrollBy({right}, {down})"));
        self.settle();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium shuts down, with all its processes, when its pipe closes.
        drop(self.child.stdin.take());
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
