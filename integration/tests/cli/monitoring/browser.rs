//! Headless Chromium, driven through its DevTools protocol on a pipe.

use howdah_integration::{Folder, eventually};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

const FLAGS: [&str; 10] = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1280,1600",
    "--no-first-run",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub(super) struct Browser {
    chromium: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// The URLs that the current page has asked for.
    pub(super) requests: Vec<String>,
    /// Uncaught exceptions, and what the security policy refused.
    pub(super) faults: Vec<Value>,
    _profile: Folder,
}

impl Browser {
    pub(super) fn start() -> Self {
        let profile = Folder::new();
        // SAFETY: `geteuid` has no preconditions.
        let is_root = unsafe { libc::geteuid() } == 0;
        // Chromium takes its pipes as descriptors 3 and 4.
        let mut chromium = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1"#, "sh"])
            .args(FLAGS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path("")))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(chromium.stdout.take().unwrap());
        let mut browser =
            Self { chromium, answers, session: None, calls: 0, requests: vec![], faults: vec![], _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        for events in ["Network.enable", "Runtime.enable", "Log.enable"] {
            browser.call(events, json!({}));
        }
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        let _ = self.chromium.stdin.as_ref().unwrap().write_all(format!("{call}\0").as_bytes());
        loop {
            let mut message = Vec::new();
            self.answers.read_until(0, &mut message).unwrap();
            assert!(message.pop().is_some(), "chromium has ended, or is not on PATH; scripts/test installs it");
            let message: Value = serde_json::from_slice(&message).unwrap();
            let params = &message["params"];
            match message["method"].as_str() {
                None if message["id"] == self.calls => return message["result"].clone(),
                Some("Network.requestWillBeSent") => {
                    self.requests.extend(params["request"]["url"].as_str().map(Into::into))
                }
                Some("Runtime.exceptionThrown") => self.faults.push(params.clone()),
                Some("Log.entryAdded") if params["entry"]["source"] == "security" => self.faults.push(params.clone()),
                _ => {}
            }
        }
    }

    pub(super) fn open(&mut self, url: &str) {
        self.requests.clear();
        self.call("Page.navigate", json!({"url": url}));
        let loaded = format!("location.href == {} && document.readyState == 'complete'", json!(url));
        eventually("the page loaded", || self.evaluate(&loaded) == true);
    }

    pub(super) fn evaluate(&mut self, script: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true}))["result"]["value"].clone()
    }

    /// The visible text of the first element that matches.
    pub(super) fn text(&mut self, selector: &str) -> String {
        let script =
            format!("[document.querySelector({})].find(e => e?.checkVisibility())?.innerText", json!(selector));
        self.evaluate(&script).as_str().unwrap_or_default().into()
    }

    pub(super) fn count(&mut self, selector: &str) -> u64 {
        self.evaluate(&format!("document.querySelectorAll({}).length", json!(selector))).as_u64().unwrap()
    }

    pub(super) fn wait_for(&mut self, selector: &str, text: &str) {
        eventually(&format!("{selector} shows {text:?}"), || {
            assert!(self.faults.is_empty(), "{:?}", self.faults);
            self.text(selector).contains(text)
        });
    }

    /// Sends a mouse event at a point of an element, given as shares of its width and height.
    pub(super) fn mouse(&mut self, event: &str, selector: &str, (across, down): (f64, f64)) {
        let point = self.evaluate(&format!(
            "{{ const e = document.querySelector({}); e.scrollIntoView({{block: 'nearest'}});
                const box = e.getBoundingClientRect(); [box.x + box.width * {across}, box.y + box.height * {down}] }}",
            json!(selector)
        ));
        assert!(point.is_array(), "nothing matches {selector}");
        let event = json!({"type": event, "x": point[0], "y": point[1], "button": "left", "clickCount": 1});
        self.call("Input.dispatchMouseEvent", event);
    }

    pub(super) fn click(&mut self, selector: &str) {
        self.mouse("mousePressed", selector, (0.5, 0.5));
        self.mouse("mouseReleased", selector, (0.5, 0.5));
    }

    /// Presses keys by their names, such as `Tab` or `ArrowRight`.
    pub(super) fn press(&mut self, keys: &[&str]) {
        for key in keys {
            // What the browser itself does with a key depends on its code and text.
            let (code, text) = match *key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                _ => (0, ""),
            };
            for (event, text) in [("keyDown", text), ("keyUp", "")] {
                let event = json!({"type": event, "key": key, "windowsVirtualKeyCode": code, "text": text});
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    /// Presses Tab until the focus is on an element that matches, and whose text has `text`.
    pub(super) fn tab_to(&mut self, selector: &str, text: &str) {
        let is_there = format!(
            "document.activeElement.matches({}) && document.activeElement.textContent.includes({})",
            json!(selector),
            json!(text)
        );
        let arrives = (0..200).any(|_| {
            self.press(&["Tab"]);
            self.evaluate(&is_there) == true
        });
        assert!(arrives, "Tab never reaches {selector} with {text:?}");
    }

    /// Whether a reader sees the middle of the first element that matches, with no scrolling.
    pub(super) fn is_in_sight(&mut self, selector: &str) -> bool {
        let script = format!(
            "{{ const e = document.querySelector({}), box = e.getBoundingClientRect();
                e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) }}",
            json!(selector)
        );
        self.evaluate(&script) == true
    }

    pub(super) fn resize(&mut self, width: u32, height: u32) {
        let window = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", window);
    }

    pub(super) fn set_offline(&mut self, is_offline: bool) {
        let line = json!({"offline": is_offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1});
        self.call("Network.emulateNetworkConditions", line);
    }

    pub(super) fn type_into(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.call("Input.insertText", json!({"text": text}));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This closes the pipe, at which Chromium ends.
        let _ = self.chromium.wait();
    }
}
