"""The pages' own words, in English and Chinese."""

from typing import Literal

Language = Literal["en", "zh"]

_WORDS = {
    "message": ("Message", "消息"),
    "question": ("Question", "问题"),
    "attachments": ("Attachments", "附件"),
    "formatted": ("View with its formatting", "查看原始格式"),
    "open_until": ("Open until", "截止时间"),
    "approve": ("Approve", "批准"),
    "refuse": ("Refuse", "拒绝"),
    "comment": ("Comment", "备注"),
    "add_comment": ("Add a comment", "添加备注"),
    "optional": ("optional", "选填"),
    "your_answer": ("Your answer", "你的回答"),
    "send_answer": ("Send answer", "提交回答"),
    "yes": ("Yes", "是"),
    "no": ("No", "否"),
    "choose": ("Choose…", "请选择…"),
    "one_per_line": ("One per line", "每行一项"),
    "as_json": ("Written as JSON", "请以 JSON 填写"),
    "not_accepted": ("That answer was not accepted.", "回答未被接受，请修改后重试。"),
    "recorded": ("Thank you. Your answer is recorded.", "谢谢，你的回答已记录。"),
    "too_late": (
        "This was already settled, so nothing changed.",
        "此问题已有结果，本次回答未生效。",
    ),
    "awaiting_others": ("You approved. Waiting for the others.", "你已批准，正在等待其他人。"),
    "confirm": ("I have seen this", "我已知悉"),
    "confirmed": (
        "Thank you. The sender knows that you have seen this.",
        "谢谢，发送方已收到确认。",
    ),
    "leads_to": ("This link leads to", "此链接将前往"),
    "go_on": ("Continue", "继续"),
    "preferences": ("Your messages", "消息设置"),
    "unsubscribe": ("Unsubscribe", "退订"),
    "stop_these": (
        "Stop “{category}” messages by {channel}?",
        "不再通过{channel}接收“{category}”消息？",
    ),
    "unsubscribed": ("You are unsubscribed.", "你已退订。"),
    "stopped": (
        "No more “{category}” messages by {channel}.",
        "不会再通过{channel}发送“{category}”消息。",
    ),
    "all": ("all", "全部"),
    "resubscribe": ("Subscribe again", "重新订阅"),
    "resubscribed": ("You are subscribed again.", "你已重新订阅。"),
    "channels": ("Where you can be reached", "接收渠道"),
    "channels_help": (
        "A channel that is off gets no messages at all.",
        "关闭的渠道不会收到任何消息。",
    ),
    "categories": ("What you get", "消息类别"),
    "save": ("Save", "保存"),
    "saved": ("Saved.", "已保存。"),
    "channel_email": ("email", "邮件"),
    "channel_sms": ("SMS", "短信"),
    "channel_voice": ("phone call", "电话"),
    "channel_inbox": ("web inbox", "网页收件箱"),
    "channel_push": ("browser notification", "浏览器通知"),
    "channel_feishu": ("Feishu", "飞书"),
    "channel_wecom": ("WeCom", "企业微信"),
    "channel_dingtalk": ("DingTalk", "钉钉"),
    "inbox": ("Inbox", "收件箱"),
    "messages": ("Messages", "消息"),
    "chat": ("Chat", "对话"),
    "unread": ("Unread", "未读"),
    "older": ("Show older messages", "查看更早的消息"),
    "empty": (
        "Nothing here yet. New messages appear as they come.",
        "暂无消息，新消息会自动显示。",
    ),
    "reconnecting": ("Reconnecting…", "正在重新连接…"),
    "not_sent": ("That did not get through. Try again.", "发送失败，请重试。"),
    "not_here": ("This question cannot be answered here.", "此问题无法在这里回答。"),
    "needs_script": ("The inbox needs JavaScript.", "收件箱需要启用 JavaScript。"),
    "push_on": ("Notify me", "开启通知"),
    "push_off": ("Stop notifying", "关闭通知"),
    "push_failed": ("This browser did not allow notifications.", "此浏览器未允许通知。"),
    "chat_empty": ("Write a message to start.", "发送消息，开始对话。"),
    "unhandled": ("Your message could not be handled.", "你的消息未能处理。"),
    "write": ("Write a message", "输入消息"),
    "send": ("Send", "发送"),
    "error_401": ("This inbox link is not valid, or has expired.", "收件箱链接无效或已过期。"),
    "error_403": ("This link cannot do that.", "此链接无权执行该操作。"),
    "error_404": ("This link is not valid.", "链接无效。"),
    "error_404_help": ("Check that all of it was copied.", "请检查链接是否完整。"),
    "error_410": ("This link has expired.", "链接已过期。"),
    "error_410_help": ("Ask the sender for a new one.", "请向发送方索取新的链接。"),
    "error_503": ("The service is busy. Try again in a moment.", "服务繁忙，请稍后重试。"),
    "error": ("That did not work.", "操作未成功。"),
}

WORDS: dict[Language, dict[str, str]] = {
    "en": {name: english for name, (english, _) in _WORDS.items()},
    "zh": {name: chinese for name, (_, chinese) in _WORDS.items()},
}


def language_of(locale: str | None) -> Language:
    """Also takes an Accept-Language header, which begins with the favourite."""
    return "zh" if locale and locale.lower().startswith("zh") else "en"
