"""A scratch home for each harness: a dummy key, a scripted model, no updates and no telemetry."""

import json
from pathlib import Path

KEY = "dummy-key-for-a-scripted-model"
FIRST_FOUR = ("claude", "codex", "gemini", "opencode")
"""Every test runs on these. The others have one test each, in `test_whole`."""


def claude(home: Path, project: Path, url: str) -> dict[str, str]:
    state = {
        "hasCompletedOnboarding": True,
        "hasSeenAutoDefaultNudge": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
    }
    _save(home / ".claude.json", json.dumps(state))
    _save(home / ".claude/settings.json", json.dumps({"permissions": {"defaultMode": "default"}}))
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_MANAGED_SETTINGS_PATH": str(home / "managed"),
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def codex(home: Path, project: Path, url: str) -> dict[str, str]:
    config = f"""
        model = "scripted"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        notice.model_migrations."gpt-5.5" = "gpt-6-sol"
        [model_providers.scripted]
        name = "scripted"
        base_url = "{url}/v1"
        env_key = "SCRIPTED_KEY"
        [projects."{project}"]
        trust_level = "trusted"
    """
    _save(home / ".codex/config.toml", config)
    return {"SCRIPTED_KEY": KEY}


def copilot(home: Path, project: Path, url: str) -> dict[str, str]:
    _save(home / ".copilot/config.json", json.dumps({"trustedFolders": [str(project)]}))
    return {
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "scripted",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
    }


def qwen(home: Path, project: Path, url: str) -> dict[str, str]:
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        # These would make requests of their own, which the model would take for the agent's.
        "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
        "ui": {"enableFollowupSuggestions": False},
    }
    _save(home / ".qwen/settings.json", json.dumps(settings))
    return {
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": KEY,
        "OPENAI_MODEL": "scripted",
        "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(home / "system/settings.json"),
    }


def gemini(home: Path, project: Path, url: str) -> dict[str, str]:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "model": {"name": "gemini-2.5-flash"},
    }
    _save(home / ".gemini/settings.json", f"// people write comments here\n{json.dumps(settings)}")
    _save(home / ".gemini/trustedFolders.json", json.dumps({str(project): "TRUST_FOLDER"}))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}


def opencode(home: Path, project: Path, url: str) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/anthropic",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"model": {}},
    }
    config = {"provider": {"scripted": provider}, "model": "scripted/model", "autoupdate": False}
    _save(home / ".config/opencode/opencode.json", json.dumps(config))
    return {
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        # It installs its plugins' types at start-up, which would take minutes to fail.
        "npm_config_offline": "true",
    }


def kilo(home: Path, project: Path, url: str) -> dict[str, str]:
    variables = opencode(home, project, url)
    folder = (home / ".config/opencode").rename(home / ".config/kilo")
    path = (folder / "opencode.json").rename(folder / "kilo.json")
    # If its first snapshot is slow, it stops to ask whether to go on.
    _save(path, json.dumps(json.loads(path.read_text()) | {"snapshot": False}))
    renamed = {name.replace("OPENCODE", "KILO"): value for name, value in variables.items()}
    return renamed | {"KILO_TELEMETRY_LEVEL": "off"}


def pi(home: Path, project: Path, url: str) -> dict[str, str]:
    provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": KEY}
    models = {"providers": {"scripted": provider | {"models": [{"id": "model"}]}}}
    settings = {"defaultProvider": "scripted", "defaultModel": "model"}
    _save(home / ".pi/agent/models.json", json.dumps(models))
    _save(home / ".pi/agent/settings.json", json.dumps(settings))
    return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}


def _save(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
